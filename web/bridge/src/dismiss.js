/** What RFC 6455 leaves for the reason in a close frame. */
const MAX_REASON_BYTES = 123;
const GRACE_MS = 5000;

/**
 * Tells a client why it has to go, and cuts it off if it stays.
 * @param {import("ws").WebSocket} webSocket
 * @param {number} code
 * @param {string} reason
 */
export function dismiss(webSocket, code, reason) {
  const { read } = new TextEncoder().encodeInto(reason, new Uint8Array(MAX_REASON_BYTES));
  webSocket.close(code, reason.slice(0, read));
  const timer = setTimeout(() => webSocket.terminate(), GRACE_MS).unref();
  webSocket.once("close", () => clearTimeout(timer));
}
