import { Endpoint } from "./endpoint.js";
import { READABLE, WOULD_BLOCK, WRITABLE } from "./readiness.js";
import { Stream } from "./stream.js";

/** @import { Frame } from "../bridge/protocol/frames.js" */

/** A port that the bridge listens on, and the connections that wait to be accepted. */
export class Listener extends Endpoint {
  /** @type {Stream[]} */
  #backlog = [];

  accept() {
    if (this.error) return this.error;
    const stream = this.#backlog.shift();
    if (!stream) return WOULD_BLOCK;
    this.send({ type: "credit", amount: 1 });
    return stream;
  }

  /** @param {"close" | "reset"} type */
  close(type) {
    for (const stream of this.#backlog.splice(0)) void stream.close("reset");
    return super.close(type);
  }

  /** @param {Frame} frame */
  receive(frame) {
    switch (frame.type) {
      case "listening":
        this.local = frame.local;
        return this.markReady(READABLE | WRITABLE);
      case "accepted": {
        const stream = new Stream(this.link, frame.stream);
        stream.local = frame.local;
        stream.peer = frame.peer;
        if (this.isClosed) return void stream.close("reset");
        if (this.#backlog.length === 0) this.markReady(READABLE);
        return void this.#backlog.push(stream);
      }
      default:
        return super.receive(frame);
    }
  }
}
