// Takes source lines through Binaryen, and writes them beside the finished program.
//
// Binaryen carries a source map through its passes, and a map has no room for inlined calls. So the one that it gets
// has the number of a frame in the place of each line.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

import { findCode, joinSections, Reader, Writer } from "../prepare/bytes.mjs";

/** @import { Lines, SourceMap } from "../../web/host/backtrace.js" */
/** @import { Func } from "../prepare/module.mjs" */

const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/**
 * @param {number[][]} segments An offset in the module, and then nothing, or a file, a line and a column.
 */
function encode(segments) {
  const last = [0, 0, 0, 0];
  /** @type {(value: number, field: number) => string} */
  function encodeField(value, field) {
    const change = value - last[field];
    last[field] = value;
    let text = "";
    let bits = 2 * Math.abs(change) + Number(change < 0);
    for (; bits >= 32; bits >>>= 5) text += digits[(bits & 31) | 32];
    return text + digits[bits];
  }
  return segments.map((segment) => segment.map(encodeField).join("")).join(",");
}

/** @param {string} mappings */
function decode(mappings) {
  const last = [0, 0, 0, 0, 0];
  return mappings.split(",").map((segment) =>
    (segment.match(/[g-z\d+/]*[A-Za-f]/g) ?? []).map((text, field) => {
      const bits = [...text].reduceRight((sum, each) => sum * 32 + (digits.indexOf(each) & 31), 0);
      return (last[field] += bits % 2 ? -(bits >>> 1) : bits >>> 1);
    }),
  );
}

/**
 * @param {Buffer} binary
 * @param {Func[]} functions Those that it defines.
 */
export function mapForBinaryen(binary, functions) {
  const reader = new Reader(findCode(binary));
  const segments = reader
    .vector(() => reader.sized())
    .flatMap((body, index) => {
      const { code, places } = functions[index];
      const start = body.byteOffset + body.length - code.length - binary.byteOffset;
      return places
        .filter(({ position }, at) => position !== places[at + 1]?.position)
        .map(({ position, frame }) => [start + position, 0, frame, 0]);
    });
  return JSON.stringify({ version: 3, sources: ["frames"], names: [], mappings: encode(segments) });
}

/**
 * The offsets at which the frame changes, from the start of the code.
 * @type {(binary: Buffer, binaryensMap: string) => number[][]}
 */
export function readBinaryensMap(binary, binaryensMap) {
  const start = findCode(binary).byteOffset - binary.byteOffset;
  return decode(JSON.parse(binaryensMap).mappings).map(([offset, , frame = 0]) => [
    offset - start,
    frame,
  ]);
}

/** @param {string} file */
function contentOf(file) {
  try {
    return readFileSync(file, "utf8");
  } catch {
    return null; // Such as a library's, which was built elsewhere.
  }
}

/**
 * Gives the map, and a section that names it, for the end of the program.
 * @param {Buffer} program
 * @param {object} options
 * @param {string} options.name The map's file name.
 * @param {Pick<Lines, "frames" | "names" | "files">} options.table
 * @param {number[][]} options.steps From `readBinaryensMap`.
 * @param {boolean} options.isForBrowser Whose debugger needs the standard fields, and the sources.
 */
export function finishMap(program, { name, table, steps, isForBrowser }) {
  const code = findCode(program);
  const start = code.byteOffset - program.byteOffset;
  const segments = (isForBrowser ? steps : []).map(([offset, frame]) => {
    const [, file, line, column] = table.frames[frame];
    return line ? [start + offset, file - 1, line - 1, Math.max(0, column - 1)] : [start + offset];
  });
  const sources = isForBrowser ? table.files.slice(1) : [];
  const id = createHash("sha256").update(program).update(JSON.stringify(table)).digest("hex");
  /** @type {SourceMap} */
  const map = {
    version: 3,
    sources,
    sourcesContent: sources.map(contentOf),
    names: [],
    mappings: encode(segments),
    x_polder: {
      id,
      ...table,
      offsets: [...steps.map(([offset]) => start + offset), start + code.length],
      frameAt: [...steps.map(([, frame]) => frame), 0],
    },
  };
  const url = `${encodeURIComponent(name)}?${id}`;
  const content = new Writer().name("sourceMappingURL").name(url).bytes;
  return { map: JSON.stringify(map), section: joinSections([{ id: 0, content }]) };
}
