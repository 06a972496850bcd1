// The bytes of one timed transfer, which sender and receiver both know.

import { createHash } from "node:crypto";

export const UPLOAD = 1;
export const DOWNLOAD = 2;
export const BLOCK_BYTES = 64 * 1024;
export const SLICE_BYTES = 64 * 2 ** 20;

/** A prime, so that a lost, repeated or swapped block cannot line up with the pattern. */
const PERIOD = 1_000_003;
const noise = createHash("shake128", { outputLength: PERIOD }).digest();
const pattern = Buffer.concat([noise, noise]);

/** @type {(offset: number, length: number) => Buffer} */
const expected = (offset, length) => pattern.subarray(offset % PERIOD, (offset % PERIOD) + length);

export function* blocks() {
  for (let offset = 0; offset < SLICE_BYTES; offset += BLOCK_BYTES) {
    yield expected(offset, BLOCK_BYTES);
  }
}

export class SliceChecker {
  #offset = 0;

  /**
   * Checks the next bytes, and returns whether the slice is complete.
   * @param {Uint8Array} bytes
   */
  add(bytes) {
    for (let start = 0; start < bytes.length; start += PERIOD) {
      const part = bytes.subarray(start, start + PERIOD);
      if (!expected(this.#offset, part.length).equals(part)) {
        throw new Error(`wrong bytes after offset ${this.#offset}`);
      }
      this.#offset += part.length;
    }
    if (this.#offset > SLICE_BYTES) throw new Error("more bytes than were sent");
    return this.#offset === SLICE_BYTES;
  }
}
