// LLVM merges a function's traps into one, which then has no line. This gives each branch to it a trap of its own.
import { Op, Type } from "../prepare/instructions.mjs";

/** @import { Instruction } from "../prepare/instructions.mjs" */

/**
 * @param {import("../prepare/module.mjs").Module} module
 * @param {import("../../web/host/backtrace.js").Frame[]} frames
 */
export function splitTraps({ functions }, frames) {
  for (const { code, instructions, places } of functions) {
    /** @param {number} at */
    function isMergedTrap(at) {
      if (code[at] !== Op.unreachable) return false;
      const [, , line] = frames[places.findLast(({ position }) => position <= at)?.frame ?? 0];
      return line === 0;
    }
    /** @type {{ op: number, branches: Instruction[] }[]} */
    const blocks = [];
    for (const instruction of instructions) {
      const { op, operand, end } = instruction;
      if ([Op.block, Op.loop, Op.if, Op.try, Op.tryTable].includes(op)) {
        blocks.push({ op, branches: [] });
      } else if (op === Op.br || op === Op.brIf) {
        blocks.at(-1 - operand)?.branches.push(instruction);
      } else if (op === Op.end || op === Op.delegate) {
        const block = blocks.pop();
        if (!block || block.op === Op.loop || !isMergedTrap(end)) continue;
        for (const branch of block.branches) {
          branch.replacement =
            branch.op === Op.br ? [Op.unreachable] : [Op.if, Type.none, Op.unreachable, Op.end];
        }
      }
    }
  }
}
