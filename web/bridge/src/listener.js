import net from "node:net";
import { ProtocolError } from "../protocol/errors.js";
import { Channel } from "./channel.js";
import { addressesOf, SOCKET_OPTIONS } from "./stream.js";

/** @import { Address, Frame } from "../protocol/frames.js" */

/** Listens on one port and hands the connections to the page, as far as its backlog has room. */
export class Listener extends Channel {
  #server = net.createServer(SOCKET_OPTIONS, (socket) => this.#accept(socket));
  #backlog;
  #unaccepted = 0;

  /**
   * @param {import("./session.js").Session} session
   * @param {number} id
   * @param {Address & { backlog: number, ipv6Only: boolean }} options
   */
  constructor(session, id, options) {
    super(session, id);
    this.#backlog = options.backlog;
    const server = this.#server;
    server.on("error", (error) => {
      // One failed accept, for want of descriptors say, does not end a listener.
      if (server.listening) session.log(error.message);
      else this.fail(error);
    });
    server.listen(options, () => {
      if (this.isFinished) server.close();
      else this.send({ type: "listening", local: { host: options.host, port: portOf(server) } });
    });
  }

  /** @param {Frame} frame */
  receive(frame) {
    if (frame.type !== "credit") return super.receive(frame);
    if (frame.amount > this.#unaccepted) throw new ProtocolError("credit beyond the backlog");
    this.#unaccepted -= frame.amount;
  }

  close() {
    // The port is free on return. The callback would wait for the accepted streams as well.
    this.#server.close();
    super.close();
  }

  /** @param {net.Socket} socket */
  #accept(socket) {
    const addresses = addressesOf(socket);
    if (!addresses || this.#unaccepted >= this.#backlog || this.session.isFull) {
      // Node.js accepts eagerly, so the excess cannot be left waiting in the kernel.
      socket.on("error", (error) => this.session.log(error.message)).resetAndDestroy();
      return;
    }
    this.#unaccepted += 1;
    this.send({ type: "accepted", stream: this.session.adopt(socket), ...addresses });
  }
}

/** @param {net.Server} server */
const portOf = (server) => /** @type {net.AddressInfo} */ (server.address()).port;
