// Rewrites LLVM's textual IR so that its WinEHPrepare pass compiles it right.
//
// That pass turns each phi of a `catchswitch` block into a stack slot, and adds a load before each of its uses. But it
// skips a use by the phi of another exception pad, which then gets poison. So here every such use goes through an
// ordinary instruction: a `freeze` at the end of the block that the value comes from.

/**
 * @typedef {object} Block
 * @property {string[]} lines
 * @property {string[]} predecessors
 * @property {string | undefined} pad The instruction that makes it an exception pad.
 */

const phiLine =
  /^ {2}(%\d+|%copy\.\d+) = phi (?:(?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc) )*(.+?) \[ /;
const incoming = /\[ (%\d+), (%\d+) \]/g;

/** @param {string} text A function's definition. */
function mendFunction(text) {
  /** @type {Map<string, Block>} */
  const blocks = new Map();
  for (const part of text.split(/^(?=\d+:)/m)) {
    const lines = part.split("\n");
    const pad = part.match(/^ {2}%\d+ = (catchswitch|catchpad|cleanuppad) /m)?.[1];
    blocks.set(`%${parseInt(part)}`, { lines, predecessors: lines[0].match(/%\d+/g) ?? [], pad });
  }

  /** @type {Map<string, Block>} */
  const homeOfSpilled = new Map();
  for (const block of blocks.values()) {
    if (block.pad !== "catchswitch") continue;
    for (const line of block.lines) homeOfSpilled.set(line.match(phiLine)?.[1] ?? "", block);
  }

  /** @type {Map<string, string>} */
  const copies = new Map();
  /** The value as it leaves a block, in a form that is safe to use. @type {(value: string, type: string, from: string) => string} */
  function leaving(value, type, from) {
    const block = blocks.get(from);
    if (!block || !homeOfSpilled.has(value) || homeOfSpilled.get(value) === block) return value;
    const known = copies.get(value + from);
    if (known) return known;
    const copy = `%copy.${copies.size}`;
    copies.set(value + from, copy);
    if (block.pad === "catchswitch") {
      // It may hold nothing but phis.
      const sources = block.predecessors.map(
        (each) => `[ ${leaving(value, type, each)}, ${each} ]`,
      );
      block.lines[0] += `\n  ${copy} = phi ${type} ${sources.join(", ")}`;
    } else {
      const last = block.lines.findLastIndex((line) =>
        /^ {2}(%\d+ = )?(invoke|cleanupret) /.test(line),
      );
      block.lines.splice(last, 0, `  ${copy} = freeze ${type} ${value}`);
    }
    return copy;
  }

  for (const { lines, pad } of blocks.values()) {
    for (let index = 1; pad && phiLine.test(lines[index]); ++index) {
      const type = lines[index].match(phiLine)?.[2] ?? "";
      lines[index] = lines[index].replace(
        incoming,
        (_, value, from) => `[ ${leaving(value, type, from)}, ${from} ]`,
      );
    }
  }
  return [...blocks.values()].map((block) => block.lines.join("\n")).join("");
}

/** @param {string} module Clang's output with `-fdiscard-value-names`, in which every value and block is a number. */
export function mendExceptionPhis(module) {
  const functions = module.split(/^(?=define )/m);
  return functions
    .map((text) => (text.includes(" = catchswitch ") ? mendFunction(text) : text))
    .join("");
}
