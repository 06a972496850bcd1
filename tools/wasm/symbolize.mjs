// Gives a crash its source lines.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";

import { rowsAt } from "../../web/host/backtrace.js";
import { describeDump } from "./core-dump.mjs";
import { readSourceLines } from "./source-lines.mjs";

const usage = `usage: polder-symbolize [--map FILE] [--core FILE] PROGRAM
Copies standard input to standard output, with source lines in the place of each row of a backtrace from Wasmtime, a
browser or Node.js.

  --map FILE    the map from the link; the default is PROGRAM.map
  --core FILE   describes a dump of "wasmtime run -D coredump=FILE" instead, with the fiber's name`;

// As in "  3:  0x1a2b - <unknown>!<wasm function 78>", and in "wasm-function[78]:0x1a2b".
const offsetInRow = /\b\d+: +(0x[\da-f]+) - |wasm-function\[\d+\]:(0x[\da-f]+)/i;

try {
  const { positionals, values } = parseArgs({
    allowPositionals: true,
    options: { map: { type: "string" }, core: { type: "string" }, help: { type: "boolean" } },
  });
  if (values.help) {
    console.log(usage);
  } else if (positionals.length !== 1) {
    throw new Error(`it needs one program\n${usage}`);
  } else if (values.core) {
    console.log(
      describeDump(readFileSync(values.core), readSourceLines(positionals[0], values.map)),
    );
  } else {
    const lines = readSourceLines(positionals[0], values.map).map.x_polder;
    for await (const row of createInterface({ input: process.stdin, crlfDelay: Infinity })) {
      const found = row.match(offsetInRow);
      const rows = found ? rowsAt(lines, Number(found[1] ?? found[2])) : [];
      console.log(rows.join("\n") || row);
    }
  }
} catch (error) {
  console.error(`polder-symbolize: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
}
