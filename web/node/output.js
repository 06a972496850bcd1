import { writeSync } from "node:fs";

const RETRY_MS = 1;
const neverSet = new Int32Array(new SharedArrayBuffer(4));

/** Thrown through the program's frames, which ends it as SIGPIPE would. */
export class OutputClosed extends Error {}

/**
 * Holds the thread until the descriptor has taken every byte, as a native program's write does.
 * `process.stdout` would queue them without bound, and a program cannot be parked inside `printf`.
 * @param {number} descriptor
 * @param {Uint8Array} bytes
 * @throws {OutputClosed}
 */
export function writeAll(descriptor, bytes) {
  for (let written = 0; written < bytes.length;) {
    try {
      written += writeSync(descriptor, bytes, written);
    } catch (cause) {
      const { code, message } = /** @type {NodeJS.ErrnoException} */ (cause);
      if (code !== "EAGAIN") throw new OutputClosed(message, { cause });
      // Whoever shares the descriptor has made it non-blocking, and Node.js has no poll(2).
      Atomics.wait(neverSet, 0, 0, RETRY_MS);
    }
  }
}

/**
 * Writes a line to standard error, if anybody still reads that.
 * @param {string} line
 */
export function report(line) {
  try {
    writeAll(2, Buffer.from(`${line}\n`));
  } catch (error) {
    if (!(error instanceof OutputClosed)) throw error;
  }
}
