import { Endpoint } from "./endpoint.js";
import { READABLE, WOULD_BLOCK, WRITABLE } from "./readiness.js";

/** A name that the bridge is looking up. */
export class Lookup extends Endpoint {
  /** @type {string[] | undefined} */
  #addresses;

  result() {
    return this.#addresses ?? this.error ?? WOULD_BLOCK;
  }

  /** @param {import("../bridge/protocol/frames.js").Frame} frame */
  receive(frame) {
    if (frame.type !== "resolved") return super.receive(frame);
    this.#addresses = frame.addresses;
    this.finish();
    this.markReady(READABLE | WRITABLE);
  }
}
