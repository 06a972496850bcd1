// Finds the control flow, the calls and what else the passes change in a function's code, and steps over all the rest.
import { Reader, Refusal } from "./bytes.mjs";

export const Op = {
  unreachable: 0x00,
  nop: 0x01,
  block: 0x02,
  loop: 0x03,
  if: 0x04,
  try: 0x06,
  catch: 0x07,
  throw: 0x08,
  rethrow: 0x09,
  throwRef: 0x0a,
  end: 0x0b,
  br: 0x0c,
  brIf: 0x0d,
  brTable: 0x0e,
  return: 0x0f,
  call: 0x10,
  callIndirect: 0x11,
  delegate: 0x18,
  catchAll: 0x19,
  drop: 0x1a,
  select: 0x1b,
  typedSelect: 0x1c,
  tryTable: 0x1f,
  localGet: 0x20,
  localSet: 0x21,
  localTee: 0x22,
  globalGet: 0x23,
  globalSet: 0x24,
  i32Load: 0x28,
  i32Store: 0x36,
  i64Store32: 0x3e,
  i32Const: 0x41,
  i64Const: 0x42,
  i32Ne: 0x47,
  i32LtU: 0x49,
  i32Sub: 0x6b,
  i32And: 0x71,
  i64Or: 0x84,
  i64Shl: 0x86,
  i64ShrU: 0x88,
  i32WrapI64: 0xa7,
  i64ExtendI32U: 0xad,
  refNull: 0xd0,
  refFunc: 0xd2,
  bulk: 0xfc,
  vector: 0xfd,
  atomic: 0xfe,
};

export const Type = {
  none: 0x40,
  exnref: 0x69,
  externref: 0x6f,
  funcref: 0x70,
  v128: 0x7b,
  f64: 0x7c,
  f32: 0x7d,
  i64: 0x7e,
  i32: 0x7f,
};
const knownTypes = new Set(Object.values(Type));

/**
 * @typedef {object} Clause One of a `try_table`'s.
 * @property {number | undefined} tag Without one, it takes every exception.
 * @property {boolean} givesReference
 * @property {number} label
 *
 * @typedef {object} Instruction
 * @property {number} op
 * @property {number} start Its place in the code.
 * @property {number} end
 * @property {number} operand A label, an index or a type. A block's type is negative unless it is an index.
 * @property {number[] | undefined} labels Of `br_table`, with the default last.
 * @property {Clause[] | undefined} clauses
 * @property {ArrayLike<number> | undefined} replacement Code to write in its place.
 */

/** @param {Reader} reader */
export function readType(reader) {
  const type = reader.byte();
  if (!knownTypes.has(type)) throw new Refusal("it uses garbage collection or typed references");
  return type;
}

/** @type {(op: number, start: number, end: number, operand: number) => Instruction} */
export const makeInstruction = (op, start, end, operand) => ({
  op,
  start,
  end,
  operand,
  labels: undefined,
  clauses: undefined,
  replacement: undefined,
});

/**
 * The instructions that matter here, in order. What lies between them can be copied.
 * @param {Buffer} code
 * @param {{ accesses?: boolean }} wanted With `accesses`, it gives the loads, stores, copies and fills instead.
 */
export function findInstructions(code, { accesses = false } = {}) {
  const found = [];
  for (const reader = new Reader(code); !reader.isAtEnd;) {
    const start = reader.position;
    const op = reader.byte();
    let operand = 0;
    let labels, clauses;
    switch (op) {
      case Op.end:
      case Op.catchAll:
      case Op.throwRef:
        break;
      case Op.block:
      case Op.loop:
      case Op.if:
      case Op.try:
        operand = readBlockType(reader);
        break;
      case Op.tryTable:
        operand = readBlockType(reader);
        clauses = readClauses(reader);
        break;
      case Op.br:
      case Op.brIf:
      case Op.call:
      case Op.catch:
      case Op.delegate:
      case Op.globalSet:
      case Op.refFunc:
      case Op.rethrow:
      case Op.throw:
        operand = reader.number();
        break;
      case Op.brTable:
        labels = readLabels(reader);
        break;
      case Op.callIndirect:
        operand = reader.number();
        reader.number(); // The table.
        break;
      case Op.typedSelect:
        reader.number(); // Always one.
        operand = readType(reader);
        break;
      case Op.refNull:
        operand = readType(reader);
        break;
      case Op.atomic:
        skipAtomicOperands(reader);
        break;
      default:
        skipOperands(reader, op);
        if (accesses && isAccess(op, code[start + 1]))
          found.push(makeInstruction(op, start, reader.position, 0));
        continue;
    }
    if (accesses) continue;
    const instruction = makeInstruction(op, start, reader.position, operand);
    instruction.labels = labels;
    instruction.clauses = clauses;
    found.push(instruction);
  }
  return found;
}

/** @type {(op: number, next: number) => boolean} */
function isAccess(op, next) {
  const [memoryCopy, memoryFill, v128Load, v128Store] = [10, 11, 0, 11];
  if (op === Op.bulk) return next === memoryCopy || next === memoryFill;
  if (op === Op.vector) return next === v128Load || next === v128Store;
  return op >= Op.i32Load && op <= Op.i64Store32;
}

/** @param {Reader} reader */
function readBlockType(reader) {
  const first = reader.bytes[reader.position];
  return first >= 0x40 && first < 0x80 ? -readType(reader) : reader.number();
}

/** @param {Reader} reader */
const readLabels = (reader) => [...reader.vector(() => reader.number()), reader.number()];

/** @type {(reader: Reader) => Clause[]} */
const readClauses = (reader) =>
  reader.vector(() => {
    const kind = reader.byte(); // catch, catch_ref, catch_all, catch_all_ref
    const tag = kind < 2 ? reader.number() : undefined;
    return { tag, givesReference: kind % 2 === 1, label: reader.number() };
  });

/** @type {(reader: Reader, op: number) => void} */
function skipOperands(reader, op) {
  if (op >= 0x20 && op <= 0x26)
    reader.number(); // Variables and tables.
  else if (op >= Op.i32Load && op <= Op.i64Store32) skipMemoryOperand(reader);
  else if (op >= 0x3f && op <= Op.i64Const) reader.number();
  else if (op === 0x43) reader.position += 4;
  else if (op === 0x44) reader.position += 8;
  else if (op >= 0x45 && op <= 0xc4)
    return; // Arithmetic.
  else if (op === Op.bulk) skipBulkOperands(reader);
  else if (op === Op.vector) skipVectorOperands(reader);
  else if (op === 0x12 || op === 0x13) {
    throw new Refusal(
      "it uses tail calls, which Asyncify cannot take. Build every part without -mtail-call",
    );
  } else if (!otherBareOps.has(op)) {
    throw new Refusal(`it has an unknown instruction, 0x${op.toString(16)}`);
  }
}

// unreachable, nop, else, return, drop, select, ref.is_null
const otherBareOps = new Set([0x00, 0x01, 0x05, 0x0f, 0x1a, 0x1b, 0xd1]);

/** @param {Reader} reader */
function skipMemoryOperand(reader) {
  const namesMemory = (reader.number() & 64) !== 0;
  if (namesMemory) reader.number();
  reader.number();
}

/** @param {Reader} reader */
function skipBulkOperands(reader) {
  const op = reader.number();
  if (op >= 8 && op <= 17) reader.number();
  if (op >= 8 && op <= 14 && op % 2 === 0) reader.number(); // The inits and the copies.
}

/** @param {Reader} reader */
function skipVectorOperands(reader) {
  const op = reader.number();
  if (op <= 11 || (op >= 84 && op <= 93)) skipMemoryOperand(reader);
  if (op === 12 || op === 13) reader.position += 16; // A constant, or a shuffle.
  if ((op >= 21 && op <= 34) || (op >= 84 && op <= 91)) reader.position += 1; // A lane.
}

/** @param {Reader} reader */
function skipAtomicOperands(reader) {
  const fence = 3;
  if (reader.number() === fence) reader.byte();
  else skipMemoryOperand(reader);
}
