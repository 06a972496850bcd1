// Children, sandboxes and calls into foreign code.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { binary, launch, scratchDirectory } from "../support/programs.js";

const run = (t, name, env = {}) =>
  launch(t, "sh", ["-c", `ulimit -Sn 1024; exec $0 ${name}`, binary("foreign_scenarios")], { env })
    .ended;
const success = { status: 0, output: "" };

for (const [claim, name] of [
  ["epoll takes over when a sandbox forbids io_uring", "sandbox-the-ring"],
  ["a run works after closefrom", "close-all-between-runs"],
  ["a child is waited for without pidfd_open", "no-pidfd"],
  ["3,000 children start at once under the usual soft limit", "many-children"],
  ["a child that may not be killed holds nobody up, and is reaped", "unkillable-child"],
  ["a child may prompt on the terminal, and its own children end with it", "under-a-terminal"],
  ["a cooperative call that can get no thread fails", "out-of-threads"],
]) {
  test(claim, async (t) => assert.deepEqual(await run(t, name), success));
}

test("no child outlives a parent that is killed while it starts them", async (t) => {
  assert.deepEqual(await run(t, "killed-while-starting"), { status: "SIGKILL", output: "" });
});

test("cooperative calls work among 20,000 others, also before Linux 6.13", async (t) => {
  assert.deepEqual(await run(t, "calls-in-a-crowd", { OLDER_KERNEL: "1" }), success);
});

test("each run of a process has a trace file of its own", async (t) => {
  const folder = scratchDirectory(t);
  await run(t, "sandbox-the-ring", { POLDER_TRACE: join(folder, "one.json") });
  await run(t, "close-all-between-runs", { POLDER_TRACE: join(folder, "two.json") });
  assert.deepEqual(readdirSync(folder).sort(), ["one.json", "two.2.json", "two.json"]);
});

test("an overflow in a cooperative call gives the size of that call's stack", async (t) => {
  assert.match(
    (await run(t, "overflow-in-a-call")).output,
    /stack overflow in fiber 1 .* Its stack has 8192 KiB/,
  );
});
