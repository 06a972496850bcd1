import { NetError, ProtocolError } from "../protocol/errors.js";
import { ReceiveWindow, SendCredit } from "../protocol/flow-control.js";
import { canonicalHost } from "./addresses.js";
import { Channel } from "./channel.js";

/** @import { Socket } from "node:net" */
/** @import { Frame } from "../protocol/frames.js" */

/** Half-close has to pass through, and Nagle's algorithm is off as it is in Go. */
export const SOCKET_OPTIONS = { allowHalfOpen: true, noDelay: true };

/**
 * Both ends of a connection, or nothing if the peer has reset it already.
 * @param {Socket} socket
 */
export function addressesOf({ localAddress, localPort, remoteAddress, remotePort }) {
  if (!localAddress || !localPort || !remoteAddress || !remotePort) return undefined;
  /** @type {(host: string) => string} */
  const withoutZone = (host) => canonicalHost(host.split("%")[0]);
  return {
    local: { host: withoutZone(localAddress), port: localPort },
    peer: { host: withoutZone(remoteAddress), port: remotePort },
  };
}

/** Relays one TCP connection, within the credit of each direction. */
export class Stream extends Channel {
  #socket;
  #fromPage;
  #toPage = new SendCredit();
  #isWriting = false;
  #pageEnded = false;
  /** @type {NodeJS.Timeout | undefined} Set once the page has closed the stream. */
  #drainTimer;

  /**
   * @param {import("./session.js").Session} session
   * @param {number} id
   * @param {Socket} socket Connected, or still connecting.
   */
  constructor(session, id, socket) {
    super(session, id);
    this.#socket = socket;
    this.#fromPage = new ReceiveWindow(session.windowPool, (amount) =>
      this.send({ type: "credit", amount }),
    );
    socket.on("connect", () => this.#announce());
    socket.on("data", (bytes) => this.#forwardToPage(bytes));
    socket.on("end", () => this.send({ type: "end" }));
    socket.on("finish", () => this.#closeIfDrained());
    socket.on("error", (error) => this.fail(error));
  }

  /** @param {Frame} frame */
  receive(frame) {
    if (this.#socket.connecting) throw new ProtocolError(`${frame.type} before connected`);
    switch (frame.type) {
      case "data":
        if (this.#pageEnded) throw new ProtocolError("data after end");
        this.#fromPage.push(frame.bytes);
        return this.#forwardToPeer();
      case "end":
        this.#pageEnded = true;
        return this.#forwardToPeer();
      case "credit":
        this.#toPage.grant(frame.amount);
        return this.#resumeReading();
      case "configure":
        return this.#configure(frame);
      default:
        return super.receive(frame);
    }
  }

  close() {
    if (this.#socket.connecting) return this.reset();
    if (this.#drainTimer) return;
    this.#drainTimer = setTimeout(() => {
      this.#resetSocket();
      this.fail(new NetError("ETIMEDOUT", "the peer did not read in time; see --drain-seconds"));
    }, this.session.limits.drainSeconds * 1000);
    this.#pageEnded = true;
    this.#resumeReading(); // a peer that is stuck in a write would never read the rest
    this.#forwardToPeer();
    this.#closeIfDrained();
  }

  reset() {
    this.#resetSocket();
    this.finish({ type: "closed" });
  }

  /** @param {Frame} lastFrame */
  finish(lastFrame) {
    clearTimeout(this.#drainTimer);
    this.#fromPage.release();
    super.finish(lastFrame);
  }

  #announce() {
    const addresses = addressesOf(this.#socket);
    if (addresses) this.send({ type: "connected", ...addresses });
    else this.#socket.destroy(new NetError("ECONNRESET", "reset by the peer while connecting"));
  }

  /** @param {import("../protocol/frames.js").StreamOptions} options */
  #configure({ noDelay, keepAliveSeconds }) {
    if (noDelay !== undefined) this.#socket.setNoDelay(noDelay);
    if (keepAliveSeconds !== undefined) {
      this.#socket.setKeepAlive(keepAliveSeconds > 0, keepAliveSeconds * 1000);
    }
  }

  /** @param {Buffer} bytes */
  #forwardToPage(bytes) {
    if (this.#drainTimer || this.isFinished) return;
    const { uplink } = this.session;
    const isCongested = uplink.isCongested;
    const count = isCongested ? 0 : this.#toPage.spend(bytes.length);
    // Node.js reads 64 KiB at most, which fits in a frame.
    if (count > 0) this.send({ type: "data", bytes: bytes.subarray(0, count) });
    if (count === bytes.length) return;
    // Pausing only with bytes in hand lets an end of stream through without credit.
    this.#socket.pause().unshift(bytes.subarray(count));
    if (isCongested) uplink.whenClear(this.#resumeReading);
  }

  #resumeReading = () => void this.#socket.resume();

  /** Keeps one write in flight, so that waiting bytes lie in the window and nowhere else. */
  #forwardToPeer() {
    if (this.#isWriting || !this.#socket.writable) return;
    if (this.#fromPage.isEmpty) {
      if (this.#pageEnded) this.#socket.end();
      return;
    }
    const bytes = this.#fromPage.peek();
    this.#isWriting = true;
    this.#socket.write(bytes, (error) => {
      if (error || this.isFinished) return;
      this.#isWriting = false;
      this.#fromPage.consume(bytes.length);
      this.#forwardToPeer();
    });
  }

  /** Once the kernel has every byte, it delivers them as it does after any close(2). */
  #closeIfDrained() {
    if (!this.#drainTimer || this.isFinished || !this.#socket.writableFinished) return;
    this.#socket.destroy();
    this.finish({ type: "closed" });
  }

  #resetSocket() {
    const socket = this.#socket;
    if (socket.connecting || socket.destroyed) {
      socket.destroy();
    } else if (socket.writableEnded && !socket.writableFinished) {
      // libuv refuses a reset during a shutdown, which is brief since no write is in flight.
      socket.once("finish", () => this.#resetSocket());
    } else {
      socket.resetAndDestroy();
    }
  }
}
