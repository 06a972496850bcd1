// The values that pass between a page and its program, as `backends/browser/imports.hpp` has them.

/**
 * @typedef {undefined | null | boolean | number | bigint | string | ArrayBuffer | ArrayBufferView} Value
 * @typedef {{ kind: number, number: number, bytes: Uint8Array }} Packed `number` is the size of a string or of bytes.
 */

const Kind = { nothing: 0, boolean: 1, number: 2, bigint: 3, string: 4, bytes: 5 };
const MOST_BYTES = 2 ** 30;

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** @type {(kind: number, bytes: Uint8Array) => Packed} */
function sized(kind, bytes) {
  if (bytes.length > MOST_BYTES) throw new RangeError("a value has at most 1 GiB");
  return { kind, number: bytes.length, bytes };
}

/**
 * A copy, since the caller may change its bytes before the program takes them.
 * @type {(value: unknown) => Packed}
 */
export function pack(value) {
  const bytes = new Uint8Array();
  if (value === undefined || value === null) return { kind: Kind.nothing, number: 0, bytes };
  if (typeof value === "boolean") return { kind: Kind.boolean, number: Number(value), bytes };
  if (typeof value === "number") return { kind: Kind.number, number: value, bytes };
  if (typeof value === "string") return sized(Kind.string, encoder.encode(value));
  if (typeof value === "bigint") {
    if (value !== BigInt.asIntN(64, value))
      throw new RangeError("a bigint must fit 64 bits with a sign");
    const view = new DataView(new ArrayBuffer(8));
    view.setBigInt64(0, value, true);
    return sized(Kind.bigint, new Uint8Array(view.buffer));
  }
  if (value instanceof ArrayBuffer) return pack(new Uint8Array(value));
  if (ArrayBuffer.isView(value))
    return sized(
      Kind.bytes,
      new Uint8Array(value.buffer, value.byteOffset, value.byteLength).slice(),
    );
  throw new TypeError("a value must be a string, bytes, a number, a bigint, a boolean or null");
}

/** @type {(kind: number, bytes: Uint8Array) => Value} */
export function unpack(kind, bytes) {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  if (kind === Kind.boolean) return bytes[0] !== 0;
  if (kind === Kind.number) return view.getFloat64(0, true);
  if (kind === Kind.bigint) return view.getBigInt64(0, true);
  if (kind === Kind.bytes) return bytes;
  try {
    return kind === Kind.string ? decoder.decode(bytes) : undefined;
  } catch (cause) {
    throw new TypeError("the program gave a string that is not UTF-8; give it as bytes", { cause });
  }
}
