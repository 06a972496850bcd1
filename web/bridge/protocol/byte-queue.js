const MIN_VIEW_BYTES = 16 * 1024;

/**
 * Received bytes, in order. Most are copied into a ring, because a view would keep a whole
 * message alive for the sake of one byte. A payload that all but fills its message is not.
 */
export class ByteQueue {
  length = 0;
  /** @type {Uint8Array[]} These come before the ring's bytes. */
  #views = [];
  #ring = new Uint8Array();
  #head = 0;
  #ringBytes = 0;

  /** @param {Uint8Array} bytes Must not change afterwards. */
  push(bytes) {
    if (bytes.length === 0) return;
    this.length += bytes.length;
    const fillsMessage = bytes.length >= Math.max(MIN_VIEW_BYTES, bytes.buffer.byteLength * 0.99);
    if (fillsMessage && this.#ringBytes === 0) this.#views.push(bytes);
    else this.#copyToRing(bytes);
  }

  /** The oldest bytes that lie side by side. They stay intact until they are dropped. */
  peek() {
    return this.#views[0] ?? this.#peekRing();
  }

  /** @param {number} count At most what `peek` gave. */
  drop(count) {
    this.length -= count;
    if (this.#views.length === 0) {
      this.#ringBytes -= count;
      this.#head = this.#ringBytes === 0 ? 0 : (this.#head + count) % this.#ring.length;
    } else if (count < this.#views[0].length) {
      this.#views[0] = this.#views[0].subarray(count);
    } else {
      this.#views.shift();
    }
  }

  #peekRing() {
    return this.#ring.subarray(this.#head, this.#head + this.#ringBytes);
  }

  /** @param {Uint8Array} bytes */
  #copyToRing(bytes) {
    const needed = this.#ringBytes + bytes.length;
    if (needed > this.#ring.length) this.#enlargeRing(needed);
    const tail = (this.#head + this.#ringBytes) % this.#ring.length;
    const untilWrap = this.#ring.length - tail;
    this.#ring.set(bytes.subarray(0, untilWrap), tail);
    if (bytes.length > untilWrap) this.#ring.set(bytes.subarray(untilWrap));
    this.#ringBytes = needed;
  }

  /**
   * Windows are powers of two as well, so the ring never outgrows its window.
   * @param {number} needed
   */
  #enlargeRing(needed) {
    const ring = new Uint8Array(2 ** Math.ceil(Math.log2(needed)));
    const oldest = this.#peekRing();
    ring.set(oldest);
    ring.set(this.#ring.subarray(0, this.#ringBytes - oldest.length), oldest.length);
    this.#ring = ring;
    this.#head = 0;
  }
}
