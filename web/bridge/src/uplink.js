import { FrameBatcher } from "../protocol/batcher.js";
import { HEADER_BYTES } from "../protocol/constants.js";
import { encodeHeader } from "../protocol/frames.js";
import { MAX_UNSENT_BYTES } from "./limits.js";

/**
 * The way to one client. Credits cannot bound it, since a client may grant them and then stop
 * reading; so when it is congested, everything that could add to it waits.
 */
export class Uplink {
  /** @type {Set<() => void>} */
  #waiters = new Set();
  #batcher;
  #webSocket;

  /**
   * @param {import("ws").WebSocket} webSocket
   * @param {import("node:net").Socket} transport The connection under the WebSocket.
   */
  constructor(webSocket, transport) {
    this.#webSocket = webSocket;
    // setImmediate runs after every ready socket was read, so their frames share a message.
    this.#batcher = new FrameBatcher((message) => this.#transmit(message), setImmediate);
    webSocket.on("ping", () => this.#pauseIfCongested()); // ws has queued a pong
    transport.on("drain", () => this.#resume());
  }

  get isCongested() {
    return this.#webSocket.bufferedAmount > MAX_UNSENT_BYTES;
  }

  /**
   * @param {number} id
   * @param {import("../protocol/frames.js").Frame} frame
   */
  send(id, frame) {
    this.#batcher.add(id, frame);
  }

  /**
   * Sends a data frame as a message of its own, without a copy.
   * @param {number} id
   * @param {Uint8Array} message Room for the header, then the data.
   * @returns {boolean} Whether the message has left, so that its memory may be reused.
   */
  sendInPlace(id, message) {
    this.#batcher.flush();
    const header = new DataView(message.buffer, message.byteOffset);
    encodeHeader(header, 0, id, "data", message.length - HEADER_BYTES);
    this.#transmit(message);
    return this.#webSocket.bufferedAmount === 0;
  }

  /** @param {() => void} waiter Called once, when the congestion is over. */
  whenClear(waiter) {
    this.#waiters.add(waiter);
  }

  /** @param {Uint8Array} message */
  #transmit(message) {
    if (this.#webSocket.readyState !== this.#webSocket.OPEN) return;
    this.#webSocket.send(message);
    this.#pauseIfCongested();
  }

  #pauseIfCongested() {
    if (this.isCongested) this.#webSocket.pause();
  }

  #resume() {
    this.#webSocket.resume();
    // In order of arrival and only while there is room, so that every stream gets a turn.
    for (const waiter of this.#waiters) {
      if (this.isCongested) return;
      this.#waiters.delete(waiter);
      waiter();
    }
  }
}
