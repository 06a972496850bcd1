// Reads a core dump in WebAssembly's standard format, as `wasmtime run -D coredump=FILE` writes it.
import {
  findCode,
  findModule,
  findSection,
  preambleSize,
  Reader,
  splitSections,
} from "../../wasm/prepare/bytes.mjs";
import { describeCrash, rowsAt } from "../../web/host/backtrace.js";

const Section = { custom: 0, memory: 5, data: 11 };
const pageSize = 65536;

/**
 * The frames of the instance that has the most. The others are a component's adapters.
 * @param {Buffer} dump
 */
function readStack(dump) {
  const stack = splitSections(dump.subarray(preambleSize))
    .flatMap(({ id, content }) => (id === Section.custom ? new Reader(content) : []))
    .find((reader) => reader.name() === "corestack");
  if (!stack) throw new Error("the core dump has no stack");
  stack.byte();
  stack.name(); // The thread's.
  const frames = stack.vector(() => {
    // Wasmtime leaves the last two, the locals and the operands, empty.
    const [, instance, func, offset] = Array.from({ length: 6 }, () => stack.number());
    return { instance, func, offset };
  });
  const stacks = frames.map((one) => frames.filter(({ instance }) => instance === one.instance));
  return stacks.sort((a, b) => b.length - a.length)[0] ?? [];
}

/**
 * The module with the dump's memory, and a host that does nothing.
 * @type {(module: WebAssembly.Module, dump: Buffer) => WebAssembly.Exports}
 */
function revive(module, dump) {
  /** @type {WebAssembly.Imports} */
  const imports = {};
  for (const { module: from, name } of WebAssembly.Module.imports(module))
    (imports[from] ??= {})[name] = () => 0;
  const { exports } = new WebAssembly.Instance(module, imports);
  const memory = /** @type {WebAssembly.Memory} */ (exports.memory);

  const memories = new Reader(findSection(dump, Section.memory));
  const [, , pages] = Array.from({ length: 3 }, () => memories.number());
  new Uint8Array(memory.buffer).fill(0); // The dump leaves out zeros.
  memory.grow(pages - memory.buffer.byteLength / pageSize);
  const data = new Reader(findSection(dump, Section.data));
  data.vector(() => {
    const index = data.number() === 0 ? 0 : data.number();
    data.byte(); // The address is an expression of one constant.
    const address = data.signed() >>> 0;
    data.byte();
    const bytes = data.sized();
    if (index === 0) new Uint8Array(memory.buffer).set(bytes, address);
  });
  return exports;
}

/**
 * @param {Buffer} dump
 * @param {ReturnType<typeof import("./source-lines.mjs").readSourceLines>} source
 */
export function describeDump(dump, { program, map: { x_polder: lines } }) {
  const module = new WebAssembly.Module(new Uint8Array(findModule(program)));
  const imported = WebAssembly.Module.imports(module).filter(({ kind }) => kind === "function");
  const code = new Reader(findCode(program));
  const starts = code.vector(() => code.sized().byteOffset - program.byteOffset);
  const rows = readStack(dump).flatMap(({ func, offset }) =>
    rowsAt(lines, starts[func - imported.length] + offset),
  );
  const { fiber, exception } = describeCrash(revive(module, dump), lines);
  return [`polder: a crash${fiber}`, ...rows, ...exception].join("\n");
}
