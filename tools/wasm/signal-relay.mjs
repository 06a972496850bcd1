// Passes this process's signals to a program whose host has none, over loopback TCP.
//
// The variable POLDER_SIGNALS holds an address, a space and a secret. For each watch the program connects there, and sends
// the secret and one byte, with a bit for each signal that it wants. It gets that byte back, and then a byte for each signal.
// With the highest bit set, it gets a signal only while no other watch does. `runtime/io/watches.cpp` is the other end.
import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

/** In the order of `polder::Signal`. @type {NodeJS.Signals[]} */
const signals = ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"];

/**
 * Gives the variable's value.
 * @param {(signal: NodeJS.Signals) => void} onUnwatched Gives a signal its usual effect.
 */
export async function relaySignals(onUnwatched) {
  const secret = Buffer.from(randomBytes(16).toString("hex"));
  /** @type {Map<import("node:net").Socket, number>} */
  const watches = new Map();
  const server = createServer({ noDelay: true }, (socket) => {
    socket.unref().on("error", () => {});
    socket.on("close", () => watches.delete(socket));
    socket.on("readable", () => {
      const greeting = socket.read(secret.length + 1);
      if (greeting?.length !== secret.length + 1) return;
      if (!timingSafeEqual(greeting.subarray(0, -1), secret)) return void socket.destroy();
      watches.set(socket, greeting.at(-1));
      socket.write(greeting.subarray(-1));
    });
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");

  for (const [index, signal] of signals.entries()) {
    process.on(signal, () => {
      const all = [...watches].filter(([, wanted]) => wanted & (1 << index));
      const preferred = all.filter(([, wanted]) => wanted < 128);
      const watching = preferred.length > 0 ? preferred : all;
      for (const [socket] of watching) socket.write(Uint8Array.of(index));
      if (watching.length === 0) onUnwatched(signal);
    });
  }
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return `127.0.0.1:${port} ${secret}`;
}

/**
 * Ends this process as the signal would have.
 * @param {NodeJS.Signals} signal
 */
export function dieOf(signal) {
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
}
