import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const BRIDGE_COMMAND = fileURLToPath(new URL("../../../web/bridge/cli.js", import.meta.url));

/** @import { SpawnOptionsWithoutStdio } from "node:child_process" */

/**
 * Starts a server and waits for the line of its output that matches `ready`.
 * @param {string} command
 * @param {string[]} args
 * @param {SpawnOptionsWithoutStdio & { ready: RegExp, from?: "stdout" | "stderr" }} options
 */
export async function startServer(command, args, { ready, from = "stdout", ...options }) {
  // A group of its own lets `stop` reach the children of npx and websockify too.
  const child = spawn(command, args, { detached: true, ...options });
  await once(child, "spawn");
  const closed = once(child, "close");
  child[from === "stdout" ? "stderr" : "stdout"].pipe(process.stderr);
  /** @type {RegExpExecArray} */
  const match = await new Promise((resolve, reject) => {
    createInterface(child[from]).on("line", (line) => {
      const found = ready.exec(line);
      if (found) resolve(found);
    });
    closed.then(() => reject(new Error(`${command} ended before it was ready`)));
  });
  return {
    child,
    match,
    async stop() {
      if (child.exitCode === null && child.signalCode === null)
        process.kill(-Number(child.pid), "SIGKILL");
      await closed;
    },
  };
}

/**
 * Starts a command that runs the bridge, and returns its URL.
 * @param {string} command
 * @param {string[]} args
 * @param {SpawnOptionsWithoutStdio} [options]
 */
export async function startBridgeProcess(command, args, options) {
  const ready = /^bridge listening on (\S+)$/;
  const { child, match, stop } = await startServer(command, args, { ready, ...options });
  return { url: match[1], child, stop };
}
