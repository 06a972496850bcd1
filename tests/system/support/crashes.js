// What a backtrace of tests/wasm/crashes.cpp must hold.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { root } from "./programs.js";

export const crashesSource = join(root, "tests/wasm/crashes.cpp");
export const crashes = ["trap", "abort", "divide", "wild", "throw"];

const source = readFileSync(crashesSource, "utf8").split("\n");
export const lineOf = (mark) => source.findIndex((line) => line.endsWith(`// ${mark}`)) + 1;

export function assertLines(report, how) {
  const row = (name, mark) => ` +at .*${name}.* \\(.*crashes\\.cpp:${lineOf(mark)}:\\d+\\)\n`;
  assert.match(
    `${report}\n`,
    new RegExp(row("misbehave", how) + row("park_and_misbehave", "caller")),
  );
}

export function assertTraced(report, how, fiber = "culprit") {
  assert.match(report, new RegExp(`in fiber \\d+ "${fiber}", spawned at `));
  assertLines(report, how);
}
