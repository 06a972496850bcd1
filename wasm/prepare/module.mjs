// Reads a module as far as the passes need it, and writes it again without its tags and its atomics.
import { joinSections, Reader, Refusal, splitSections, Writer } from "./bytes.mjs";
import { findInstructions, Op, readType, Type } from "./instructions.mjs";

const preamble = Buffer.from([0, 0x61, 0x73, 0x6d, 1, 0, 0, 0]);
const Section = {
  custom: 0,
  type: 1,
  import: 2,
  function: 3,
  global: 6,
  export: 7,
  element: 9,
  code: 10,
  data: 11,
  tag: 13,
};
const Kind = { function: 0, table: 1, memory: 2, global: 3, tag: 4 };
const Names = { functions: 1, labels: 3, globals: 7, data: 9, tags: 11 };
const relocationsWithAddend = new Set([3, 4, 5, 8, 9, 11, 14, 15, 16, 17, 21, 22, 23, 25]);
const functionType = 0x60;

/**
 * @typedef {{ parameters: number[], results: number[] }} Signature
 *
 * @typedef {object} Func
 * @property {string} name An import's is "module.name".
 * @property {number} type
 * @property {{ count: number, type: number }[]} locals
 * @property {number} start Of its body in the linker's code section, which is its address in DWARF.
 * @property {Buffer} code Empty for an import.
 * @property {import("./instructions.mjs").Instruction[]} instructions
 * @property {{ position: number, frame: number }[]} places Where in the code each source line begins, in order.
 */

export class Module {
  /** @type {Func[]} */
  functions = [];
  /** @type {string[]} */
  globalNames = [];
  /** @type {string[]} */
  #dataNames = [];
  #sections;
  #importedGlobals = 0;
  #globals;

  /** @param {Buffer} binary */
  constructor(binary) {
    if (!preamble.equals(binary.subarray(0, preamble.length))) {
      throw new Refusal("it is not a core WebAssembly module");
    }
    this.#sections = splitSections(binary.subarray(preamble.length));
    this.types = this.#read(Section.type, readSignature);
    this.#read(Section.import, (reader) => this.#readImport(reader));
    this.importCount = this.functions.length;
    const types = this.#read(Section.function, (reader) => reader.number());
    this.#read(Section.code, (reader) => {
      const type = types[this.functions.length - this.importCount];
      this.functions.push(readFunction(reader, type));
    });
    this.tags = this.#read(Section.tag, (reader) => {
      reader.byte(); // Its attribute.
      return this.types[reader.number()];
    });
    this.#globals = this.#read(Section.global, readGlobal);
    this.inTable = this.#read(Section.element, readSegment).flat();
    this.exports = this.#read(Section.export, (reader) => ({
      name: reader.name(),
      kind: reader.byte(),
      index: reader.number(),
    })).filter(({ kind }) => kind !== Kind.tag);
    for (const section of this.#sections) {
      if (section.id === Section.custom) this.#readNames(new Reader(section.content));
    }
  }

  /** The section, as the linker wrote it. */
  get code() {
    return this.#sections.find(({ id }) => id === Section.code)?.content ?? Buffer.alloc(0);
  }

  get exportedFunctions() {
    return this.exports.filter(({ kind }) => kind === Kind.function);
  }

  /**
   * Gives the index of a function that is exported only so that this tool can find it.
   * @param {string} name
   */
  takeExport(name) {
    const position = this.exports.findIndex((each) => each.name === name);
    if (position < 0) throw new Refusal(`it lacks ${name}. Link it with polder::polder`);
    return this.exports.splice(position, 1)[0].index;
  }

  /**
   * Gives the index of a new, mutable integer that starts at zero.
   * @param {number} type
   */
  addGlobal(type) {
    const start = Buffer.from([type === Type.i64 ? Op.i64Const : Op.i32Const, 0, Op.end]);
    return this.#importedGlobals + this.#globals.push({ type, isMutable: true, start }) - 1;
  }

  /** @param {string} name */
  findGlobal(name) {
    if (!this.globalNames.includes(name)) throw new Refusal(`it has no global named ${name}`);
    return this.globalNames.indexOf(name);
  }

  /** @param {string} name */
  findCustom(name) {
    return this.#sections
      .flatMap(({ id, content }) => (id === Section.custom ? new Reader(content) : []))
      .find((each) => each.name() === name);
  }

  /**
   * The places in the code that have this type of relocation.
   * @param {number} type
   */
  *relocations(type) {
    const reader = this.findCustom("reloc.CODE");
    if (!reader) return;
    const codeStart = this.code.byteOffset;
    reader.number(); // The section.
    // They are in the order of their offsets.
    for (let left = reader.number(), index = this.importCount; left > 0; left--) {
      const [found, offset] = [reader.byte(), codeStart + reader.number(), reader.number()];
      if (relocationsWithAddend.has(found)) reader.number();
      if (found !== type) continue;
      while (this.functions[index + 1]?.code.byteOffset <= offset) index++;
      yield {
        func: this.functions[index],
        position: offset - this.functions[index].code.byteOffset,
      };
    }
  }

  /** @param {number} global */
  makeMutable(global) {
    this.#globals[global - this.#importedGlobals].isMutable = true;
  }

  /** @param {string} name A data segment's. */
  sizeOfData(name) {
    const sizes = this.#read(Section.data, (reader) => {
      if (reader.number() === 0) readConstant(reader); // Its address, unless it is passive.
      return reader.sized().length;
    });
    return sizes[this.#dataNames.indexOf(name)] ?? 0;
  }

  toBinary() {
    const sections = this.#sections.flatMap(({ id, content: original }) => {
      const content = this.#rewrite(id, original);
      return content ? [{ id, content }] : [];
    });
    return Buffer.concat([preamble, joinSections(sections)]);
  }

  /**
   * @template T
   * @param {number} id
   * @param {(reader: Reader) => T} readItem
   */
  #read(id, readItem) {
    const section = this.#sections.find((each) => each.id === id);
    if (!section) return [];
    const reader = new Reader(section.content);
    return reader.vector(() => readItem(reader));
  }

  /** @param {Reader} reader */
  #readImport(reader) {
    const name = `${reader.name()}.${reader.name()}`;
    const kind = reader.byte();
    if (kind === Kind.function) {
      this.functions.push(makeFunction(name, reader.number(), Buffer.alloc(0)));
    } else if (kind === Kind.global) {
      readType(reader);
      reader.byte(); // Whether it is mutable.
      this.#importedGlobals++;
    } else if (kind === Kind.tag) {
      throw new Refusal(`it imports the tag ${name}, but exceptions cannot pass to or from a host`);
    } else {
      if (kind === Kind.table) readType(reader);
      const hasMaximum = (reader.byte() & 1) !== 0;
      reader.number();
      if (hasMaximum) reader.number();
    }
  }

  /** @param {Reader} custom */
  #readNames(custom) {
    if (custom.name() !== "name") return;
    /** @type {Record<number, ((index: number, name: string) => void) | undefined>} */
    const takers = {
      [Names.functions]: (index, name) => {
        if (index >= this.importCount) this.functions[index].name = name;
      },
      [Names.globals]: (index, name) => (this.globalNames[index] = name),
      [Names.data]: (index, name) => (this.#dataNames[index] = name),
    };
    for (const { id, content } of splitSections(custom.rest())) {
      const [take, reader] = [takers[id], new Reader(content)];
      if (take) reader.vector(() => take(reader.number(), reader.name()));
    }
  }

  /** @type {(id: number, content: Buffer) => Buffer | undefined} */
  #rewrite(id, content) {
    const defined = this.functions.slice(this.importCount);
    const out = new Writer();
    switch (id) {
      case Section.type:
        return out.vector(this.types, ({ parameters, results }) =>
          out.byte(functionType).sized(parameters).sized(results),
        ).bytes;
      case Section.function:
        return out.vector(defined, ({ type }) => out.number(type)).bytes;
      case Section.global:
        return out.vector(this.#globals, ({ type, isMutable, start }) =>
          out.byte(type).byte(Number(isMutable)).copy(start),
        ).bytes;
      case Section.export:
        return out.vector(this.exports, ({ name, kind, index }) =>
          out.name(name).byte(kind).number(index),
        ).bytes;
      case Section.code:
        return Buffer.concat([out.number(defined.length).bytes, ...defined.flatMap(writeFunction)]);
      case Section.custom:
        return this.#rewriteCustom(content);
      case Section.tag:
        return undefined;
      default:
        return content;
    }
  }

  /** @param {Buffer} content */
  #rewriteCustom(content) {
    const reader = new Reader(content);
    const name = reader.name();
    const out = new Writer().name(name);
    if (name === "target_features") {
      const features = reader
        .vector(() => ({ prefix: reader.byte(), feature: reader.name() }))
        .filter(({ feature }) => feature !== "exception-handling" && feature !== "atomics");
      return out.vector(features, ({ prefix, feature }) => out.byte(prefix).name(feature)).bytes;
    }
    if (name === "name") {
      const functions = new Writer().vector(this.functions, (each, writer, index) =>
        writer.number(index).name(each.name),
      ).bytes;
      const parts = splitSections(reader.rest())
        .filter(({ id }) => id !== Names.labels && id !== Names.tags)
        .map((part) => (part.id === Names.functions ? { ...part, content: functions } : part));
      return Buffer.concat([out.bytes, joinSections(parts)]);
    }
    return /^(\.debug_|reloc\.|linking$)/.test(name) ? undefined : content; // Their offsets would be wrong.
  }
}

/** @type {(name: string, type: number, code: Buffer) => Func} */
export function makeFunction(name, type, code) {
  return { name, type, start: 0, locals: [], code, instructions: [], places: [] };
}

/** @type {(module: Module, func: Func) => number} */
export const countLocals = ({ types }, { type, locals }) =>
  locals.reduce((sum, { count }) => sum + count, types[type].parameters.length);

/** @type {(module: Module, func: Func, type: number) => number} */
export function addLocal(module, func, type) {
  func.locals.push({ count: 1, type });
  return countLocals(module, func) - 1;
}

/**
 * An expression of one integer or global.
 * @param {Reader} reader
 */
function readConstant(reader) {
  const start = reader.position;
  reader.byte();
  reader.number();
  if (reader.byte() !== Op.end) throw new Refusal("it has a computed offset or global");
  return reader.bytes.subarray(start, reader.position);
}

/** @param {Reader} reader */
function readGlobal(reader) {
  return { type: readType(reader), isMutable: reader.byte() !== 0, start: readConstant(reader) };
}

/** @type {(reader: Reader) => Signature} */
function readSignature(reader) {
  if (reader.byte() !== functionType) throw new Refusal("it uses garbage collection");
  const readTypes = () => reader.vector(() => readType(reader));
  return { parameters: readTypes(), results: readTypes() };
}

/** @type {(section: Reader, type: number) => Func} */
function readFunction(section, type) {
  const reader = new Reader(section.sized());
  const start = section.position - reader.bytes.length;
  const locals = reader.vector(() => ({ count: reader.number(), type: readType(reader) }));
  const code = reader.rest();
  return { name: "", type, start, locals, code, instructions: findInstructions(code), places: [] };
}

/** @param {Func} func */
function writeFunction({ locals, code }) {
  const head = new Writer().vector(locals, ({ count, type }, out) => out.number(count).byte(type));
  return [new Writer().number(head.bytes.length + code.length).bytes, head.bytes, code];
}

/**
 * The functions that an element segment puts in a table.
 * @param {Reader} reader
 */
function readSegment(reader) {
  const flags = reader.number();
  if (flags > 3) throw new Refusal("it fills a table from expressions");
  if (flags === 2) reader.number(); // The table.
  if (flags % 2 === 0) readConstant(reader); // The offset.
  if (flags !== 0) reader.byte(); // The kind of element.
  return reader.vector(() => reader.number());
}
