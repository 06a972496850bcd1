// Turns a host's offsets in a program into a backtrace, with the map that a link with `-g` writes.

/**
 * @typedef {[name: number, file: number, line: number, column: number, caller: number]} Frame
 *   `caller` is the frame into which it is inlined. In each field, zero means none.
 *
 * @typedef {object} Lines
 * @property {string} id The program has it too.
 * @property {string[]} names
 * @property {string[]} files
 * @property {Frame[]} frames
 * @property {number[]} offsets In the program's file, in order.
 * @property {number[]} frameAt For the code from each of those to the next.
 *
 * @typedef {object} SourceMap
 * @property {3} version
 * @property {string[]} sources
 * @property {(string | null)[]} sourcesContent
 * @property {string[]} names
 * @property {string} mappings
 * @property {Lines} x_polder
 */

/**
 * The rows for one frame, and those into which it is inlined.
 * @type {(lines: Lines, frame: number) => string[]}
 */
function rowsOf(lines, frame) {
  if (!frame) return [];
  const [name, file, line, column, caller] = lines.frames[frame];
  const place = [lines.files[file], line, line && column].filter(Boolean).join(":");
  return [`    at ${lines.names[name]}${place && ` (${place})`}`, ...rowsOf(lines, caller)];
}

/**
 * None for an offset of which the map knows nothing.
 * @type {(lines: Lines, offset: number) => string[]}
 */
export const rowsAt = (lines, offset) =>
  rowsOf(lines, lines.frameAt[lines.offsets.findLastIndex((start) => start <= offset)]);

/**
 * Asks a program that has trapped what it was doing. `wasm/crash.cpp` answers.
 * @param {WebAssembly.Exports} exports
 * @param {Lines} [lines]
 * @returns {{ fiber: string, exception: string[] }} Which fiber ran, and rows for an exception that it had.
 */
export function describeCrash({ polder_describe_crash, memory }, lines) {
  const address = /** @type {() => number} */ (polder_describe_crash)() >>> 0;
  const bytes = new Uint8Array(/** @type {WebAssembly.Memory} */ (memory).buffer, address);
  const text = new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
  const split = text.lastIndexOf("\n");
  const trail = text.slice(split).trim().split(" ").map(Number);
  const rows = lines ? trail.flatMap((frame) => rowsOf(lines, frame)) : [];
  return {
    fiber: text.slice(0, split),
    exception: rows.length > 0 ? ["The exception was thrown", ...rows] : [],
  };
}
