// Runs a module for the web as a command: one process holds the program and a bridge of its own.

import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import { parseArgs } from "node:util";
import { WebSocket } from "ws";
import { startBridge } from "../bridge/src/server.js";
import { start } from "../host/polder.js";
import { diskFiles } from "./disk-files.js";
import { grantsFor } from "./grants.js";

const HELP = `Usage: node run.js [OPTION]... MODULE.wasm [ARGUMENT]...
Runs a Polder program that was built for the web. It may use the addresses and read the
files that its arguments name: --listen, --to, a URL, --root, --cert, --key and --ca.

  --allow-dial HOST:PORTS    let it connect there too
  --allow-listen HOST:PORTS  let it listen there too
  --allow-resolve NAME       let it look up NAME too`;

/** As a shell reports SIGABRT and SIGPIPE. */
const Status = { usage: 2, aborted: 134, outputClosed: 141 };

/** @param {string[]} words */
async function run(words) {
  const split = words.findIndex((word) => word.endsWith(".wasm"));
  if (split === -1) {
    console.log(HELP);
    return words.includes("--help") ? 0 : Status.usage;
  }
  const [path, ...args] = words.slice(split);
  const list = /** @type {const} */ ({ type: "string", multiple: true });
  const { values } = parseArgs({
    args: words.slice(0, split),
    options: { "allow-dial": list, "allow-listen": list, "allow-resolve": list },
  });
  const grants = grantsFor(args);
  const bridge = await startBridge({
    bind: { host: "127.0.0.1", port: 0 },
    allowDial: grants.allowDial.concat(values["allow-dial"] ?? []),
    allowListen: grants.allowListen.concat(values["allow-listen"] ?? []),
    allowResolve: values["allow-resolve"],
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
    stdout: (bytes) => process.stdout.write(bytes),
    stderr: (bytes) => process.stderr.write(bytes),
  });
  return program.exited.catch((error) => {
    console.error(`${basename(path)} crashed: ${error.stack}`);
    return Status.aborted;
  });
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

const outputs = [process.stdout, process.stderr];
for (const output of outputs) output.on("error", () => process.exit(Status.outputClosed));
const status = await run(process.argv.slice(2)).catch((error) => {
  console.error(`run.js: ${error.message}`);
  return Status.usage;
});
for (const output of outputs) await new Promise((resolve) => output.write("", resolve));
process.exit(status);
