// The thread in which run.js runs the program. The main thread keeps the bridge and the signals,
// which must be served even while the program computes, or waits for its output to be read.

import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import { parentPort, workerData } from "node:worker_threads";
import { WebSocket } from "ws";
import { readSourceLines } from "../../tools/wasm/source-lines.mjs";
import { start } from "../host/polder.js";
import { diskFileSystem } from "./disk-file-system.js";
import { diskFiles } from "./disk-files.js";
import { OutputClosed, report, writeAll } from "./output.js";

/** @typedef {{ path: string, args: string[], bridge: string, files: string[], folders: string[] }} Launch */

/** As a shell reports SIGABRT and SIGPIPE. */
const Status = { aborted: 134, outputClosed: 141 };

const { path, args, bridge, files, folders } = /** @type {Launch} */ (workerData);
const mainThread = /** @type {import("node:worker_threads").MessagePort} */ (parentPort);

/**
 * Only the main thread has standard input. It answers each message with one read.
 * @param {ReadableStreamDefaultController<Uint8Array>} controller
 */
async function pull(controller) {
  mainThread.postMessage(null);
  const [{ done, value, error }] = await once(mainThread, "message");
  if (error) controller.error(error);
  else if (done) controller.close();
  else controller.enqueue(value);
}

const program = await start(await readFile(path), {
  bridge,
  WebSocket,
  name: basename(path, ".wasm"),
  args,
  env: /** @type {Record<string, string>} */ (process.env),
  sourceMap: existsSync(`${path}.map`) ? async () => readSourceLines(path).map : undefined,
  files: diskFiles(files),
  fileSystem: diskFileSystem(folders),
  stdin: new ReadableStream({ pull }, { highWaterMark: 0 }),
  stdout: (bytes) => writeAll(1, bytes),
  stderr: (bytes) => writeAll(2, bytes),
});
// A program that waits for ever must keep its thread, as it would keep a process.
mainThread.on("message", () => {});
const status = await program.exited.catch((error) => {
  if (error instanceof OutputClosed) return Status.outputClosed;
  report(`${basename(path)} crashed: ${error.stack}`);
  return Status.aborted;
});
process.exit(status);
