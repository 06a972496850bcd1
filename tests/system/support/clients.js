import { once } from "node:events";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";

/** A loopback connection that lasts until the test ends. */
export async function open(t, port) {
  const socket = connect({ port, host: "127.0.0.1", allowHalfOpen: true, noDelay: true });
  t.after(() => socket.destroy());
  await once(socket, "connect");
  return socket;
}

/** Sends everything, half-closes, and gives the whole answer. */
export async function exchange(t, port, bytes) {
  const socket = await open(t, port);
  socket.end(bytes);
  return buffer(socket);
}

/** A function that gives the socket's next line, or undefined at its end. */
export function lineReader(socket) {
  const lines = createInterface({ input: socket })[Symbol.asyncIterator]();
  return async () => (await lines.next()).value;
}
