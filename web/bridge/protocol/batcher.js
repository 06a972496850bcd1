import { HEADER_BYTES, MAX_MESSAGE_BYTES } from "./constants.js";
import { encodeHeader, encodePayload } from "./frames.js";

/** Packs the frames of one turn into few WebSocket messages, each of which costs a system call. */
export class FrameBatcher {
  #buffer = new Uint8Array(MAX_MESSAGE_BYTES);
  #view = new DataView(this.#buffer.buffer);
  #length = 0;
  #flushScheduled = false;
  #sendMessage;
  #defer;

  /**
   * @param {(message: Uint8Array<ArrayBuffer>) => void} sendMessage May keep the message.
   * @param {(flush: () => void) => void} defer Runs `flush` when the turn is over.
   */
  constructor(sendMessage, defer) {
    this.#sendMessage = sendMessage;
    this.#defer = defer;
  }

  /**
   * Copies the frame, so the caller may reuse its bytes at once.
   * @param {number} id
   * @param {import("./frames.js").Frame} frame
   */
  add(id, frame) {
    const payload = encodePayload(frame);
    if (this.#length + HEADER_BYTES + payload.length > MAX_MESSAGE_BYTES) this.flush();
    encodeHeader(this.#view, this.#length, id, frame.type, payload.length);
    this.#buffer.set(payload, this.#length + HEADER_BYTES);
    this.#length += HEADER_BYTES + payload.length;

    if (this.#flushScheduled) return;
    this.#flushScheduled = true;
    this.#defer(() => {
      this.#flushScheduled = false;
      this.flush();
    });
  }

  flush() {
    if (this.#length === 0) return;
    const message = this.#buffer.slice(0, this.#length);
    this.#length = 0;
    this.#sendMessage(message);
  }
}
