/** A failed network operation. `code` is the system's name for it, such as `ECONNREFUSED`. */
export class NetError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.name = "NetError";
    this.code = code;
  }
}

/** The other side broke the protocol, which ends its WebSocket. */
export class ProtocolError extends Error {
  name = "ProtocolError";
}
