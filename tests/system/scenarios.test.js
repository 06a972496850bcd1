import assert from "node:assert/strict";
import { test } from "node:test";

import { isWasm, runToEnd, start, target } from "./support/programs.js";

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

test("100,000 fibers park at once, or spawn says why not", async (t) => {
  const count = target === "windows" ? 10_000 : 100_000; // Wine takes minutes over more.
  const { output } = await runToEnd(t, "scenarios", ["park-many", String(count)]);
  assert.match(output, new RegExp(`^${count} fibers ran$|raise vm.max_map_count`, "m"));
});

test("a deadlock ends the program with a dump, where it can count its threads", async (t) => {
  if (target === "arm64") {
    // qemu has a thread of its own, which for all Polder knows could still wake a fiber.
    const { status } = await runToEnd(t, "scenarios", ["deadlock"], { timeout: 3000 });
    assert.equal(status, "SIGTERM");
    return;
  }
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

if (isWasm) {
  test("running out of linear memory for stacks is an error", async (t) => {
    const { status, output } = await runToEnd(t, "scenarios", ["exhaust-stacks"]);
    assert.match(output, /spawn greedy: no memory for a stack of 262144 KiB/);
    assert.equal(status, 1);
  });
}
