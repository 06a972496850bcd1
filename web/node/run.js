// Runs a module for the web as a command: one process holds the program and a bridge of its own.

import { once } from "node:events";
import { parseArgs } from "node:util";
import { Worker } from "node:worker_threads";
import { dieOf, relaySignals } from "../../tools/wasm/signal-relay.mjs";
import { parseCommandLine } from "../bridge/src/command-line.js";
import { DEFAULT_LIMITS } from "../bridge/src/limits.js";
import { resetWhenProcessEnds } from "../bridge/src/process-end.js";
import { startBridge } from "../bridge/src/server.js";
import { grantsFor } from "./grants.js";
import { report, writeAll } from "./output.js";

const HELP = `Usage: node run.js [OPTION]... [--] MODULE.wasm [ARGUMENT]...
Runs a Polder program that was built for the web. It may use the addresses and read the
files that its arguments name: --listen, --to, a URL, --root, --cert, --key and --ca.

  --allow-dial HOST:PORTS    let it connect there too
  --allow-listen HOST:PORTS  let it listen there too
  --allow-resolve NAME       let it look up NAME too
  --dir FOLDER               let a program from polder-cc read and write there
  --signals                  pass it the signals that it watches
  --drain-seconds N          how long a closed stream waits for a stalled peer (default ${DEFAULT_LIMITS.drainSeconds})`;

const USAGE_STATUS = 2;

/** @param {string[]} words */
async function run(words) {
  const split = words.findIndex((word) => word === "--" || word.endsWith(".wasm"));
  if (split === -1) {
    writeAll(1, Buffer.from(`${HELP}\n`));
    return words.includes("--help") ? 0 : USAGE_STATUS;
  }
  const [path, ...args] = words.slice(words[split] === "--" ? split + 1 : split);
  const { folders, relays, options } = parseOptions(words.slice(0, split));
  const grants = grantsFor(args);
  if (relays) {
    process.env.POLDER_SIGNALS = await relaySignals((signal) => {
      void bridge.close();
      dieOf(signal);
    });
    grants.allowDial.push(process.env.POLDER_SIGNALS.split(" ")[0]);
  }
  const bridge = await startBridge({
    bind: { host: "127.0.0.1", port: 0 },
    allowDial: grants.allowDial.concat(options.allowDial ?? []),
    allowListen: grants.allowListen.concat(options.allowListen ?? []),
    allowResolve: options.allowResolve,
    drainSeconds: options.drainSeconds,
    log: warn,
  });
  resetWhenProcessEnds(bridge, relays ? ["SIGQUIT"] : undefined);
  // The program inherits this variable, and TLS looks there for the roots to trust.
  const files = grants.files.concat(process.env.SSL_CERT_FILE || []);
  const status = await runInThread({ path, args, bridge: bridge.url, files, folders });
  // `exited` leaves slow peers to the bridge, and this bridge ends with the process.
  if (bridge.isDraining()) warn("the program has ended; waiting for a peer to read what it wrote");
  await bridge.idle();
  return status;
}

/** @param {string} message */
function warn(message) {
  report(`run.js: ${message}`);
}

/**
 * They mean what they mean to the bridge, but only some of its flags make sense here.
 * @param {string[]} args
 */
function parseOptions(args) {
  const flags = ["allow-dial", "allow-listen", "allow-resolve", "drain-seconds", "dir"];
  const { tokens } = parseArgs({
    args,
    tokens: true,
    options: {
      ...Object.fromEntries(flags.map((flag) => [flag, { type: "string" }])),
      signals: { type: "boolean" },
    },
  });
  /** @type {{ name: string, value?: string }[]} */
  const given = tokens.flatMap((token) => (token.kind === "option" ? token : []));
  const ofBridge = given
    .filter(({ name }) => name !== "dir" && name !== "signals")
    .map(({ name, value }) => `--${name}=${value}`);
  const folders = given.flatMap(({ name, value = "" }) => (name === "dir" ? value : []));
  const relays = given.some(({ name }) => name === "signals");
  return { folders, relays, options: parseCommandLine(ofBridge) };
}

/**
 * @param {import("./program-thread.js").Launch} launch
 * @returns {Promise<number>} The program's status.
 */
async function runInThread(launch) {
  const script = new URL("program-thread.js", import.meta.url);
  // Piping the thread's own streams would make this process's descriptors non-blocking.
  const thread = new Worker(script, { workerData: launch, stdout: true, stderr: true });
  /** @type {AsyncIterator<Uint8Array> | undefined} */
  let chunks;
  thread.on("message", async () => {
    // The terminal is left alone until the program reads, or a background job would be stopped.
    chunks ??= process.stdin[Symbol.asyncIterator]();
    thread.postMessage(await chunks.next().catch((error) => ({ error })));
  });
  const [status] = await once(thread, "exit");
  return status;
}

const status = await run(process.argv.slice(2)).catch((error) => {
  warn(error.message);
  return USAGE_STATUS;
});
process.exit(status);
