// Asks LLVM's tools where each piece of the linker's code comes from.
import { spawnSync } from "node:child_process";
import { join, normalize } from "node:path";

import { Refusal } from "../prepare/bytes.mjs";
import { Module } from "../prepare/module.mjs";

/** @import { Frame } from "../../web/host/backtrace.js" */

const longestName = 200;

/** Numbers the frames. Zero is one of which nothing is known. */
class Frames {
  /** @type {Frame[]} */
  all = [[0, 0, 0, 0, 0]];
  /** @type {Map<string, number>} */
  names = new Map([["", 0]]);
  /** @type {Map<string, number>} */
  files = new Map([["", 0]]);
  /** @type {Map<string, number>} */
  #numbers = new Map();

  /** @param {string} name */
  add(name, file = "", line = 0, column = 0, caller = 0) {
    /** @type {(texts: Map<string, number>, text: string) => number} */
    const intern = (texts, text) => texts.get(text) ?? texts.set(text, texts.size).size - 1;
    const short = name.length > longestName ? `${name.slice(0, longestName)}…` : name;
    /** @type {Frame} */
    const frame = [intern(this.names, short), intern(this.files, file), line, column, caller];
    const key = frame.join();
    if (!this.#numbers.has(key)) this.#numbers.set(key, this.all.push(frame) - 1);
    return /** @type {number} */ (this.#numbers.get(key));
  }
}

/**
 * Whether the line table begins a sequence at `main`. A toolchain's libraries may have lines in any program.
 * @param {Buffer} binary
 */
export function hasDwarfForMain(binary) {
  if (!binary.includes(".debug_line")) return false;
  const module = new Module(binary);
  return module.functions.some(({ name, start }) => {
    if (!/^(main|__main_argc_argv|__original_main)$/.test(name)) return false;
    const setAddress = Buffer.from([0, 5, 2, 0, 0, 0, 0]);
    setAddress.writeUInt32LE(start, 3);
    return module.findCustom(".debug_line")?.rest().includes(setAddress);
  });
}

/**
 * A program's output in pieces, since all of it may be too long for a string.
 * @type {(tool: string, words: string[], input: string, separator: string) => Generator<string, void>}
 */
function* outputOf(tool, words, input, separator) {
  const { status, stdout, stderr, error } = spawnSync(tool, words, { input, maxBuffer: Infinity });
  if (status !== 0) throw new Refusal(`${tool} failed: ${error ?? String(stderr).slice(0, 2000)}`);
  for (let start = 0, end; (end = stdout.indexOf(separator, start)) >= 0;) {
    yield stdout.toString("utf8", start, end).replaceAll("\r", "");
    start = end + separator.length;
  }
}

/**
 * Where the rows of the line table begin, in order. Those of code that the linker has dropped lie past the end.
 * @type {(path: string, llvm: string, end: number) => Uint32Array}
 */
function rowsOf(path, llvm, end) {
  const addresses = new Set();
  for (const row of outputOf(join(llvm, "llvm-dwarfdump"), ["--debug-line", path], "", "\n")) {
    const address = Number(row.match(/^0x[\da-f]+(?= )/)?.[0]);
    if (address < end && !row.includes("end_sequence")) addresses.add(address);
  }
  return Uint32Array.from(addresses).sort();
}

/**
 * Gives each function of the module its `places`.
 * @param {Module} module
 * @param {string} path The module's file.
 * @param {string} llvm The folder of LLVM's programs.
 */
export function readDwarf(module, path, llvm) {
  const frames = new Frames();
  const functions = module.functions.slice(module.importCount);
  for (const func of functions) func.places = [{ position: 0, frame: frames.add(func.name) }];

  const { code } = module;
  const addresses = rowsOf(path, llvm, code.length);
  const words = [`--obj=${path}`, "--functions=short", "--inlines"];
  const blank = process.platform === "win32" ? "\r\n\r\n" : "\n\n";
  let [row, index] = [0, 0];
  const startOf = () => functions[index].code.byteOffset - code.byteOffset;
  const input = `${addresses.join("\n")}\n`;
  for (const answer of outputOf(join(llvm, "llvm-symbolizer"), words, input, blank)) {
    const address = addresses[row++];
    while (address >= startOf() + functions[index].code.length) index++;
    const func = functions[index];
    // The innermost comes first. The module has a fuller name for the outermost.
    const frame = [...answer.matchAll(/^(.*)\n(.*):(\d+):(\d+)$/gm)].reduceRight(
      (caller, [, name, file, line, column]) =>
        frames.add(
          caller ? name : func.name,
          file === "??" ? "" : normalize(file),
          +line,
          +column,
          caller,
        ),
      0,
    );
    func.places.push({ position: Math.max(0, address - startOf()), frame });
  }
  return { frames: frames.all, names: [...frames.names.keys()], files: [...frames.files.keys()] };
}
