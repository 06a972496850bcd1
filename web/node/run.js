// Runs a module for the web as a command: one process holds the program and a bridge of its own.

import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import { parseArgs } from "node:util";
import { WebSocket } from "ws";
import { parseCommandLine } from "../bridge/src/command-line.js";
import { DEFAULT_LIMITS } from "../bridge/src/limits.js";
import { startBridge } from "../bridge/src/server.js";
import { start } from "../host/polder.js";
import { diskFiles } from "./disk-files.js";
import { grantsFor } from "./grants.js";
import { OutputClosed, report, writeAll } from "./output.js";

const HELP = `Usage: node run.js [OPTION]... MODULE.wasm [ARGUMENT]...
Runs a Polder program that was built for the web. It may use the addresses and read the
files that its arguments name: --listen, --to, a URL, --root, --cert, --key and --ca.

  --allow-dial HOST:PORTS    let it connect there too
  --allow-listen HOST:PORTS  let it listen there too
  --allow-resolve NAME       let it look up NAME too
  --drain-seconds N          how long a closed stream waits for a stalled peer (default ${DEFAULT_LIMITS.drainSeconds})`;

/** As a shell reports SIGABRT and SIGPIPE. */
const Status = { usage: 2, aborted: 134, outputClosed: 141 };

/** @param {string[]} words */
async function run(words) {
  const split = words.findIndex((word) => word.endsWith(".wasm"));
  if (split === -1) {
    writeAll(1, Buffer.from(`${HELP}\n`));
    return words.includes("--help") ? 0 : Status.usage;
  }
  const [path, ...args] = words.slice(split);
  const options = parseOptions(words.slice(0, split));
  const grants = grantsFor(args);
  const bridge = await startBridge({
    bind: { host: "127.0.0.1", port: 0 },
    allowDial: grants.allowDial.concat(options.allowDial ?? []),
    allowListen: grants.allowListen.concat(options.allowListen ?? []),
    allowResolve: options.allowResolve,
    drainSeconds: options.drainSeconds,
    log: warn,
  });
  const program = await start(await readFile(path), {
    bridge: bridge.url,
    WebSocket,
    name: basename(path, ".wasm"),
    args,
    env: /** @type {Record<string, string>} */ (process.env),
    // The program inherits this variable, and TLS looks there for the roots to trust.
    files: diskFiles(grants.files.concat(process.env.SSL_CERT_FILE || [])),
    stdin: lazyInput(),
    stdout: (bytes) => writeAll(1, bytes),
    stderr: (bytes) => writeAll(2, bytes),
  });
  const status = await program.exited.catch((error) => {
    if (error instanceof OutputClosed) return Status.outputClosed;
    report(`${basename(path)} crashed: ${error.stack}`);
    return Status.aborted;
  });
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
  const flags = ["allow-dial", "allow-listen", "allow-resolve", "drain-seconds"];
  parseArgs({ args, options: Object.fromEntries(flags.map((flag) => [flag, { type: "string" }])) });
  return parseCommandLine(args);
}

/** Leaves the terminal alone until the program reads, or a background job would be stopped. */
function lazyInput() {
  /** @type {AsyncIterator<Uint8Array> | undefined} */
  let chunks;
  /** @param {ReadableStreamDefaultController<Uint8Array>} controller */
  async function pull(controller) {
    chunks ??= process.stdin[Symbol.asyncIterator]();
    const { done, value } = await chunks.next();
    if (done) controller.close();
    else controller.enqueue(value);
  }
  return new ReadableStream({ pull }, { highWaterMark: 0 });
}

const status = await run(process.argv.slice(2)).catch((error) => {
  warn(error.message);
  return Status.usage;
});
process.exit(status);
