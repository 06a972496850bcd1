// Turns exceptions into plain control flow, which Asyncify can take.
//
// One global holds the exception in flight: its payload in the high half, and its tag plus one in the low.
// It is zero at all other times. To throw is to set it and branch to the nearest handler. Each call that may
// throw is followed by a test and the same branch. A function's outermost handler returns zeros.
//
// No fiber parks while the global is set, and all fibers can share it. A caught
// exception lives in a local, which Asyncify saves. An `exnref` is the same 64 bits.
//
// Both encodings get one shape, in which the body and each clause end by leaving the whole:
//
//   block TYPE
//     block  BODY  br 1  end                         ;; exceptions in BODY branch to this end
//     block  (br_if 0 on another tag)  (clear the global)  CLAUSE  br 1  end
//     ...
//     br (the next handler out)
//   end
import { Refusal, Writer } from "./bytes.mjs";
import { Op, Type } from "./instructions.mjs";
import { countLocals, makeFunction } from "./module.mjs";
import { findThrowing } from "./throwing.mjs";

/** @import { CallGraph } from "./call-graph.mjs" */
/** @import { Clause, Instruction } from "./instructions.mjs" */
/** @import { Func, Module, Signature } from "./module.mjs" */

/**
 * @typedef {object} Hooks Functions of the program.
 * @property {number} onUncaught Takes the payload of an exception that would reach the host.
 * @property {number} onThrow This and the next are called only from code that has `places`.
 * @property {number} onUnwind Takes the frame of each call that an exception leaves.
 */

const mostTags = 62; // So that a tag's constant takes one byte. C++ and longjmp have one each.

/** @type {(count: number) => number[]} */
const zeros = (count) => Array(count).fill(0);

/** The instruction that gives each type's zero. */
const zeroOf = {
  [Type.i32]: [Op.i32Const, 0],
  [Type.i64]: [Op.i64Const, 0],
  [Type.f32]: [0x43, ...zeros(4)],
  [Type.f64]: [0x44, ...zeros(8)],
  [Type.v128]: [0xfd, 12, ...zeros(16)],
  [Type.funcref]: [Op.refNull, Type.funcref],
  [Type.externref]: [Op.refNull, Type.externref],
};
const toPayload = [Op.i64Const, 32, Op.i64ShrU, Op.i32WrapI64];

/** @param {number} type */
const lowerType = (type) => (type === Type.exnref ? Type.i64 : type);

/**
 * Writes each function's code anew from its instructions.
 * @param {Module} module
 * @param {CallGraph} graph
 * @param {Hooks} hooks
 */
export function lowerExceptions(module, graph, hooks) {
  const { tags, types, functions } = module;
  if (tags.length > mostTags || tags.some(({ parameters }) => `${parameters}` !== `${Type.i32}`)) {
    throw new Refusal(
      "it throws other exceptions than those of C++ and longjmp, which carry one i32",
    );
  }
  for (const type of types) {
    type.parameters = type.parameters.map(lowerType);
    type.results = type.results.map(lowerType);
  }

  const throwing = findThrowing(module, graph);
  const context = { module, graph, hooks, throwing, inFlight: module.addGlobal(Type.i64) };
  for (const func of functions.slice(module.importCount)) new Lowering(context, func).run();

  for (const exported of module.exportedFunctions.filter(({ index }) => throwing.has(index))) {
    const { type } = functions[exported.index];
    const code = guardedCall(exported.index, types[type], context.inFlight, hooks.onUncaught);
    const name = `${exported.name}.guard`;
    exported.index = functions.push(makeFunction(name, type, code)) - 1;
  }
}

/** @type {(callee: number, signature: Signature, inFlight: number, onUncaught: number) => Buffer} */
function guardedCall(callee, { parameters }, inFlight, onUncaught) {
  const out = new Writer();
  parameters.forEach((_, index) => out.byte(Op.localGet).number(index));
  out.byte(Op.call).number(callee);
  out.byte(Op.globalGet).number(inFlight).copy([Op.i32WrapI64, Op.if, Type.none]);
  out.byte(Op.globalGet).number(inFlight).copy(toPayload);
  out.copy([Op.i64Const, 0, Op.globalSet]).number(inFlight);
  return out.byte(Op.call).number(onUncaught).copy([Op.unreachable, Op.end, Op.end]).bytes;
}

/**
 * A block of the input. Its places in the output are levels: how many blocks are open there, its own included.
 * @typedef {object} Block
 * @property {number} op
 * @property {number} level Where a branch to it goes.
 * @property {number} handler Where an exception inside it goes.
 * @property {number} held How many legacy clauses are open, each with its exception in a local.
 * @property {Clause[] | undefined} clauses
 */

class Lowering {
  #out = new Writer();
  #level = 0;
  #mostHeld = 0;
  #placesMoved = 0;
  /** @type {Block[]} */
  #blocks = [];
  #context;
  #func;
  #firstNewLocal;

  /**
   * @param {{ module: Module, graph: CallGraph, hooks: Hooks, throwing: Set<number>, inFlight: number }} context
   * @param {Func} func
   */
  constructor(context, func) {
    this.#context = context;
    this.#func = func;
    this.#firstNewLocal = countLocals(context.module, func);
  }

  run() {
    const func = this.#func;
    this.#open(Op.block, -Type.none);
    this.#blocks.push({ op: Op.block, level: 0, handler: 1, held: 0, clauses: undefined });
    let copied = 0;
    for (const instruction of func.instructions) {
      this.#copy(copied, instruction.start);
      this.#lower(instruction);
      copied = instruction.end;
    }
    func.code = this.#out.bytes;
    func.locals = func.locals.map(({ count, type }) => ({ count, type: lowerType(type) }));
    if (this.#mostHeld > 0) func.locals.push({ count: this.#mostHeld, type: Type.i64 });
  }

  /**
   * Copies code that stays as it is, and moves the places in it and at its end.
   * @type {(start: number, end: number) => void}
   */
  #copy(start, end) {
    const { code, places } = this.#func;
    for (; places[this.#placesMoved]?.position <= end; this.#placesMoved++) {
      const place = places[this.#placesMoved];
      place.position = this.#out.bytes.length + Math.max(0, place.position - start);
    }
    this.#out.copy(code, start, end);
  }

  /** @param {Instruction} instruction */
  #lower(instruction) {
    const { op, operand, labels = [], replacement } = instruction;
    const out = this.#out;
    if (replacement) return out.copy(replacement);
    switch (op) {
      case Op.block:
      case Op.loop:
      case Op.if:
      case Op.try:
      case Op.tryTable:
        return this.#beginBlock(instruction);
      case Op.catch:
      case Op.catchAll:
        return this.#beginLegacyClause(op === Op.catch ? operand : undefined);
      case Op.end:
      case Op.delegate:
        return this.#blocks.length === 1 ? this.#endFunction() : this.#endBlock(instruction);
      case Op.br:
      case Op.brIf:
        return this.#branch(op, this.#at(operand).level);
      case Op.brTable:
        out.byte(op).number(labels.length - 1);
        return labels.forEach((label) => out.number(this.#level - this.#at(label).level));
      case Op.call:
        out.byte(op).number(operand);
        return this.#testAfter(instruction);
      case Op.callIndirect:
        out.copy(this.#func.code, instruction.start, instruction.end);
        return this.#testAfter(instruction);
      case Op.throw:
        if (this.#placesMoved > 0) out.byte(Op.call).number(this.#context.hooks.onThrow);
        out.copy([
          Op.i64ExtendI32U,
          Op.i64Const,
          32,
          Op.i64Shl,
          Op.i64Const,
          operand + 1,
          Op.i64Or,
        ]);
        return this.#raise();
      case Op.rethrow:
        out.byte(Op.localGet).number(this.#firstNewLocal + this.#at(operand).held - 1);
        return this.#raise();
      case Op.throwRef:
        return this.#raise();
      case Op.typedSelect:
        return out.copy([op, 1, lowerType(operand)]);
      case Op.refNull:
        return out.copy(zeroOf[lowerType(operand)]);
      default:
        return out.copy(this.#func.code, instruction.start, instruction.end);
    }
  }

  /** @param {Instruction} instruction */
  #beginBlock({ op, operand, clauses }) {
    const { handler, held } = this.#at(0);
    const isTry = op === Op.try || op === Op.tryTable;
    if (isTry && operand >= 0 && this.#context.module.types[operand].parameters.length > 0) {
      throw new Refusal(`${this.#func.name} has a try block with parameters`);
    }
    const level = this.#open(isTry ? Op.block : op, operand);
    const inner = isTry ? this.#open(Op.block, -Type.none) : handler;
    this.#blocks.push({ op, level, handler: inner, held, clauses });
  }

  /** @param {number | undefined} tag */
  #beginLegacyClause(tag) {
    const block = this.#at(0);
    this.#leave(block.level);
    block.handler = this.#at(1).handler;
    block.held = this.#at(1).held + 1;
    this.#mostHeld = Math.max(this.#mostHeld, block.held);

    this.#openClause(tag);
    this.#getInFlight()
      .byte(Op.localSet)
      .number(this.#firstNewLocal + block.held - 1);
    this.#clearInFlight();
  }

  /** @param {Instruction} instruction */
  #endBlock({ op, operand }) {
    const block = this.#at(0);
    this.#blocks.pop(); // The labels of `delegate` and of clauses count from outside.
    if (block.op === Op.try || block.op === Op.tryTable) {
      this.#leave(block.level);
      for (const { tag, givesReference, label } of block.clauses ?? []) {
        this.#openClause(tag);
        if (givesReference) this.#getInFlight();
        this.#clearInFlight();
        this.#leave(this.#at(label).level);
      }
      this.#branch(Op.br, this.#at(op === Op.delegate ? operand : 0).handler);
    }
    this.#close();
  }

  #endFunction() {
    const { results } = this.#context.module.types[this.#func.type];
    this.#out.copy([Op.return, Op.end, ...results.flatMap((type) => zeroOf[type]), Op.end]);
  }

  /**
   * Opens a block that only exceptions with the tag stay in, and gives it their payload.
   * @param {number | undefined} tag
   */
  #openClause(tag) {
    this.#open(Op.block, -Type.none);
    if (tag === undefined) return;
    if (this.#context.module.tags.length > 1) {
      this.#getInFlight().copy([Op.i32WrapI64, Op.i32Const, tag + 1, Op.i32Ne, Op.brIf, 0]);
    }
    this.#getInFlight().copy(toPayload);
  }

  /** @param {Instruction} call */
  #testAfter(call) {
    const { graph, hooks, throwing } = this.#context;
    if (!throwing.has(/** @type {number} */ (graph.calleeOf(call)))) return;
    this.#getInFlight().byte(Op.i32WrapI64);
    const place = this.#func.places[this.#placesMoved - 1];
    if (!place) return this.#branch(Op.brIf, this.#at(0).handler);
    this.#open(Op.if, -Type.none);
    this.#out.byte(Op.i32Const).signed(place.frame).byte(Op.call).number(hooks.onUnwind);
    this.#leave(this.#at(0).handler);
  }

  /** Throws the exception that is on the stack. */
  #raise() {
    this.#out.byte(Op.globalSet).number(this.#context.inFlight);
    this.#branch(Op.br, this.#at(0).handler);
  }

  #getInFlight() {
    return this.#out.byte(Op.globalGet).number(this.#context.inFlight);
  }

  #clearInFlight() {
    this.#out.copy([Op.i64Const, 0, Op.globalSet]).number(this.#context.inFlight);
  }

  /** @param {number} label */
  #at(label) {
    return this.#blocks[this.#blocks.length - 1 - label];
  }

  /** @type {(op: number, type: number) => number} */
  #open(op, type) {
    this.#out.byte(op);
    if (type < 0) {
      this.#out.byte(lowerType(-type));
    } else {
      this.#out.signed(type);
    }
    return ++this.#level;
  }

  #close() {
    this.#out.byte(Op.end);
    this.#level--;
  }

  /**
   * Ends a body or a clause with a branch.
   * @param {number} level
   */
  #leave(level) {
    this.#branch(Op.br, level);
    this.#close();
  }

  /** @type {(op: number, level: number) => void} */
  #branch(op, level) {
    this.#out.byte(op).number(this.#level - level);
  }
}
