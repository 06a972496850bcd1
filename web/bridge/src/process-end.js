/**
 * Has the bridge reset its streams however this process ends, short of SIGKILL. Left to the kernel,
 * they would end in order, and peers would take a part for the whole.
 * @param {import("./server.js").Bridge} bridge
 */
export function resetWhenProcessEnds(bridge, signals = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"]) {
  process.once("exit", () => void bridge.close());
  for (const signal of signals) {
    process.once(signal, () => {
      void bridge.close();
      process.kill(process.pid, signal);
    });
  }
}
