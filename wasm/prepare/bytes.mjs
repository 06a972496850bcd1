// The numbers, names and vectors of WebAssembly's binary format.

/** A module that this tool cannot take. The message is for the user. */
export class Refusal extends Error {}

export class Reader {
  /** @param {Buffer} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.position = 0;
  }

  get isAtEnd() {
    return this.position >= this.bytes.length;
  }

  byte() {
    if (this.isAtEnd) throw new Refusal("it is cut short");
    return this.bytes[this.position++];
  }

  /** Unsigned LEB128. It also steps over a signed number, or one of 64 bits. */
  number() {
    let value = 0;
    for (let shift = 0, byte = 128; byte >= 128; shift += 7) {
      byte = this.byte();
      value |= (byte & 127) << shift;
    }
    return value >>> 0;
  }

  /** Signed LEB128, of 32 bits. */
  signed() {
    const start = this.position;
    const value = this.number();
    const unused = Math.max(0, 32 - 7 * (this.position - start));
    return (value << unused) >> unused;
  }

  /** Bytes that follow their count. */
  sized() {
    const size = this.number();
    if (this.position + size > this.bytes.length) throw new Refusal("it is cut short");
    return this.bytes.subarray(this.position, (this.position += size));
  }

  name() {
    return this.sized().toString();
  }

  rest() {
    return this.bytes.subarray(this.position);
  }

  /**
   * @template T
   * @param {() => T} readItem
   */
  vector(readItem) {
    const items = [];
    for (let count = this.number(); count > 0; count--) items.push(readItem());
    return items;
  }
}

export class Writer {
  #buffer = Buffer.allocUnsafe(256);
  #size = 0;

  get bytes() {
    return this.#buffer.subarray(0, this.#size);
  }

  /** @param {number} value */
  byte(value) {
    if (this.#size === this.#buffer.length) {
      this.#buffer = Buffer.concat([this.#buffer], 2 * this.#size);
    }
    this.#buffer[this.#size++] = value;
    return this;
  }

  /** @param {ArrayLike<number>} bytes */
  copy(bytes, start = 0, end = bytes.length) {
    for (let position = start; position < end; position++) this.byte(bytes[position]);
    return this;
  }

  /** @param {number} value */
  number(value) {
    for (; value >= 128; value >>>= 7) this.byte((value & 127) | 128);
    return this.byte(value);
  }

  /**
   * A signed number that is not negative. Its last byte must leave the sign clear.
   * @param {number} value
   */
  signed(value) {
    for (; value >= 64; value >>>= 7) this.byte((value & 127) | 128);
    return this.byte(value);
  }

  /** @param {ArrayLike<number>} bytes */
  sized(bytes) {
    return this.number(bytes.length).copy(bytes);
  }

  /** @param {string} text */
  name(text) {
    return this.sized(Buffer.from(text));
  }

  /**
   * @template T
   * @param {T[]} items
   * @param {(item: T, writer: Writer, index: number) => unknown} writeItem
   */
  vector(items, writeItem) {
    this.number(items.length);
    items.forEach((item, index) => writeItem(item, this, index));
    return this;
  }
}

/**
 * The sections of a module or a component, or the subsections of the name section.
 * @param {Buffer} bytes
 */
export function splitSections(bytes) {
  const sections = [];
  for (const reader = new Reader(bytes); !reader.isAtEnd;) {
    sections.push({ id: reader.byte(), content: reader.sized() });
  }
  return sections;
}

/** @param {{ id: number, content: Buffer }[]} sections */
export function joinSections(sections) {
  return Buffer.concat(
    sections.flatMap(({ id, content }) => [
      new Writer().byte(id).number(content.length).bytes,
      content,
    ]),
  );
}

export const preambleSize = 8;

/**
 * The program's module. In a component, that is the first.
 * @param {Buffer} binary
 */
export function findModule(binary) {
  const [moduleVersion, moduleSection] = [1, 1];
  if (binary[4] === moduleVersion) return binary;
  return findSection(binary, moduleSection);
}

/** @type {(binary: Buffer, wanted: number) => Buffer} */
export function findSection(binary, wanted) {
  const section = splitSections(binary.subarray(preambleSize)).find(({ id }) => id === wanted);
  if (!section) throw new Refusal(`it has no section of type ${wanted}`);
  return section.content;
}

/** @param {Buffer} binary A module or a component. */
export const findCode = (binary) => findSection(findModule(binary), 10);
