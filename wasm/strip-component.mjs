// Drops the custom sections of a component and of the modules in it, in place. jco has no command for it, and
// the names that it adds are a tenth of a small server.
//
// usage: node strip-component.mjs FILE
import { readFileSync, writeFileSync } from "node:fs";

const preambleSize = 8;
const customSection = 0;
const moduleSection = 1; // In a component.

/** @type {(value: number) => number[]} */
const leb128 = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...leb128(value >>> 7)]);

/** @type {(binary: Buffer, isComponent: boolean) => Buffer} */
function strip(binary, isComponent) {
  const kept = [binary.subarray(0, preambleSize)];
  for (let position = preambleSize; position < binary.length;) {
    const id = binary[position++];
    let size = 0;
    for (let shift = 0, byte = 128; byte >= 128; shift += 7) {
      byte = binary[position++];
      size |= (byte & 127) << shift;
    }
    let content = binary.subarray(position, (position += size));
    if (isComponent && id === moduleSection) content = strip(content, false);
    if (id !== customSection) kept.push(Buffer.from([id, ...leb128(content.length)]), content);
  }
  return Buffer.concat(kept);
}

writeFileSync(process.argv[2], strip(readFileSync(process.argv[2]), true));
