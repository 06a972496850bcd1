import { FrameBatcher } from "../protocol/batcher.js";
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
    this.#batcher = new FrameBatcher((message) => {
      if (webSocket.readyState !== webSocket.OPEN) return;
      webSocket.send(message);
      this.#pauseIfCongested();
    }, setImmediate);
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

  /** @param {() => void} waiter Called once, when the congestion is over. */
  whenClear(waiter) {
    this.#waiters.add(waiter);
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
