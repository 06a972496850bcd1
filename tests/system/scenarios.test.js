import assert from "node:assert/strict";
import { test } from "node:test";

import { isWasm, isWindows, runToEnd, start, target } from "./support/programs.js";

for (const scenario of ["overflow", "overflow-by-a-leap", "overflow-while-parking"]) {
  test(`${scenario} ends the program and names the fiber`, async (t) => {
    const { status, output } = await runToEnd(t, "scenarios", [scenario]);
    assert.notEqual(status, 0);
    assert.match(
      output,
      /stack overflow in fiber \d+ "culprit", spawned at .*scenarios.cpp:\d+.*stack_size/,
    );
  });
}

const crowd = isWindows ? 10_000 : 100_000; // Wine takes minutes over more.

test(`${crowd.toLocaleString("en")} fibers park at once`, async (t) => {
  const { status, output } = await runToEnd(t, "scenarios", ["park-many", String(crowd)]);
  assert.match(output, new RegExp(`^${crowd} fibers ran$`, "m"));
  assert.equal(status, 0);
});

test("a deadlock ends the program with a dump", async (t) => {
  if (target === "arm64")
    return t.skip("qemu's own thread could, for all Polder knows, wake a fiber");
  const { status, output } = await runToEnd(t, "scenarios", ["deadlock"]);
  assert.notEqual(status, 0);
  assert.match(output, /deadlock: no fiber can ever wake\n/);
  assert.match(output, /"culprit" \(scenarios.cpp:\d+\): channel receive/);
});

test("reading standard input parks only its fiber", async (t) => {
  const program = start(t, "scenarios", ["copy-input"]);
  await program.waitFor(/waiting\n/);
  program.child.stdin.end("one\r\ntwo");
  const { status, output } = await program.ended;
  assert.match(output, /waiting\ngot one\ngot two\n$/);
  assert.equal(status, 0);
});

test("a select that waits only for input is no deadlock", async (t) => {
  const program = start(t, "scenarios", ["select-input"]);
  await program.waitFor(/waiting\n/);
  program.child.stdin.end("x");
  const { status, output } = await program.ended;
  assert.match(output, /waiting\n$/);
  assert.equal(status, 0);
});

test("all of a burst of input arrives, though no more follows it", async (t) => {
  const program = start(t, "scenarios", ["copy-input"]);
  await program.waitFor(/waiting\n/);
  program.child.stdin.write(`${"x".repeat(2000)}\nlast\n`);
  await program.waitFor(/got last\n/);
  program.child.stdin.end();
  assert.equal((await program.ended).status, 0);
});

test("running out of linear memory for stacks is an error", async (t) => {
  if (!isWasm) return t.skip("only wasm has a linear memory");
  const { status, output } = await runToEnd(t, "scenarios", ["exhaust-stacks"]);
  assert.match(output, /spawn greedy: no memory for a stack of 262144 KiB/);
  assert.equal(status, 1);
});
