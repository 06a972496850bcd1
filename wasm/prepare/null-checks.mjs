// Address zero is ordinary memory on wasm. This ends the program at any access below 4096, as a kernel would. Nothing
// lies there but the far end of the thread's stack.
import { Reader, Writer } from "./bytes.mjs";
import { findInstructions, Op, Type } from "./instructions.mjs";
import { addLocal } from "./module.mjs";

const firstPage = 4096;
const { i32, i64, f32, f64, v128 } = Type;

// From `i32.store` on.
const storedTypes = [i32, i64, f32, f64, i32, i32, i64, i64, i64];

/**
 * @param {import("./module.mjs").Module} module
 * @param {number} onNull The function that ends the program.
 */
export function checkNullPointers(module, onNull) {
  const stop = new Writer().copy([Op.if, Type.none, Op.call]).number(onNull).byte(Op.end).bytes;
  for (const func of module.functions) {
    /** @type {Record<string, number>} */
    const locals = {};
    /** @type {(out: Writer, op: number, name: string, type?: number) => Writer} */
    const use = (out, op, name, type = i32) =>
      out.byte(op).number((locals[name + type] ??= addLocal(module, func, type)));

    const accesses = findInstructions(func.code, { accesses: true });
    for (const access of accesses) {
      const { op, start, end } = access;
      const operands = new Reader(func.code.subarray(start + 1, end));
      const out = new Writer();
      if (op === Op.bulk) {
        // A copy or a fill, which may have a null pointer if it has no bytes.
        use(out, Op.localSet, "size");
        use(out, Op.localSet, "value");
        use(out, Op.localTee, "address").byte(Op.i32Const).signed(firstPage).byte(Op.i32LtU);
        use(out, Op.localGet, "size").copy([Op.i32Const, 0, Op.i32Ne, Op.i32And]).copy(stop);
        for (const name of ["address", "value", "size"]) use(out, Op.localGet, name);
      } else {
        const stored = op === Op.vector ? operands.number() && v128 : storedTypes[op - Op.i32Store];
        operands.number(); // The alignment.
        const offset = operands.number();
        if (offset >= firstPage) continue;
        if (stored) use(out, Op.localSet, "value", stored);
        use(out, Op.localTee, "address").byte(Op.i32Const);
        out.signed(firstPage - offset).byte(Op.i32LtU);
        use(out.copy(stop), Op.localGet, "address");
        if (stored) use(out, Op.localGet, "value", stored);
      }
      access.replacement = out.copy(func.code, start, end).bytes;
    }
    // One with no length comes before what starts at the same place.
    func.instructions = [...func.instructions, ...accesses].sort((a, b) => a.end - b.end);
  }
}
