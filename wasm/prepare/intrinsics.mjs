// Gives `../intrinsics.hpp` its instructions, and checks every change of the stack pointer.
import { Writer } from "./bytes.mjs";
import { Op, Type } from "./instructions.mjs";
import { addLocal } from "./module.mjs";

/** @import { Func, Module } from "./module.mjs" */

/**
 * @param {Module} module
 * @param {number} onOverflow The function that ends the program.
 */
export function expandIntrinsics(module, onOverflow) {
  const stackPointer = module.findGlobal("__stack_pointer");
  const limit = module.addGlobal(Type.i32);
  /** @type {(global: number) => Buffer} */
  const set = (global) => new Writer().byte(Op.globalSet).number(global).bytes;
  /** @type {Record<string, ((func: Func) => Buffer) | undefined>} */
  const expansions = {
    "polder_link.set_stack_limit": () => set(limit),
    "polder_link.set_tls_base": () => set(module.findGlobal("__tls_base")),
    "polder_link.tls_size": () =>
      new Writer().byte(Op.i32Const).signed(module.sizeOfData(".tdata")).bytes,
    "polder_link.signature_of": (func) => signatureLookup(module, addLocal(module, func, Type.i32)),
  };

  for (const func of module.functions) {
    let check;
    for (const instruction of func.instructions) {
      const { op, operand } = instruction;
      if (op === Op.call && operand < module.importCount) {
        instruction.replacement = expansions[module.functions[operand].name]?.(func);
      } else if (op === Op.globalSet && operand === stackPointer) {
        check ??= checkedSet(addLocal(module, func, Type.i32), limit, stackPointer, onOverflow);
        instruction.replacement = check;
      }
    }
  }
}

/** @type {(wanted: number, limit: number, stackPointer: number, onOverflow: number) => Buffer} */
function checkedSet(wanted, limit, stackPointer, onOverflow) {
  const out = new Writer().byte(Op.localTee).number(wanted).byte(Op.globalGet).number(limit);
  out.copy([Op.i32LtU, Op.if, Type.none, Op.call]).number(onOverflow);
  out.copy([Op.unreachable, Op.end, Op.localGet]).number(wanted);
  return out.byte(Op.globalSet).number(stackPointer).bytes;
}

/**
 * A `br_table` over the slots of the function table, which wasm-ld fills from 1 on.
 * @type {(module: Module, slot: number) => Buffer}
 */
function signatureLookup({ functions, types, inTable }, slot) {
  const kinds = 8;
  const signatures = inTable.map((index) => {
    const { parameters, results } = types[functions[index].type];
    return 2 * Math.min(parameters.length, 3) + results.length;
  });
  const out = new Writer().byte(Op.localSet).number(slot).copy([Op.block, Type.i32]);
  for (let kind = 0; kind < kinds; kind++) out.copy([Op.block, Type.none]);
  out
    .byte(Op.localGet)
    .number(slot)
    .byte(Op.brTable)
    .sized([0, ...signatures])
    .byte(0);
  for (let kind = 0; kind < kinds; kind++)
    out.copy([Op.end, Op.i32Const, kind, Op.br, kinds - 1 - kind]);
  return out.byte(Op.end).bytes;
}
