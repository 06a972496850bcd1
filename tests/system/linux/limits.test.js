// A process at its limits, and through its other events.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:net";
import { test } from "node:test";

import { lineReader, open } from "../support/clients.js";
import { binary, launch, until } from "../support/programs.js";

/** Runs a scenario to its end, under these arguments of `prlimit`. */
function run(t, scenario, { limits = [], env } = {}) {
  return launch(t, "prlimit", ["--core=0", ...limits, binary("process_scenarios"), scenario], {
    env,
  }).ended;
}

for (const [kernel, env] of [
  ["this kernel", {}],
  ["a kernel without guard regions", { OLDER_KERNEL: "1" }],
]) {
  test(`on ${kernel}, 100,000 fibers park, and their address space goes back`, async (t) => {
    assert.deepEqual(await run(t, "burst", { env }), {
      status: 0,
      output: "100000 fibers parked\nthe address space is back\n",
    });
  });
}

test("without guard regions, a fiber that has long been parked in a crowd still has a guard", async (t) => {
  const { output } = await run(t, "overflow-in-a-crowd", { env: { OLDER_KERNEL: "1" } });
  assert.match(
    output,
    /^100000 fibers parked\npolder: stack overflow in fiber \d+ "culprit"[^\n]*\n$/,
  );
});

test("stacks leave room under ulimit -v, and make way for another size", async (t) => {
  assert.deepEqual(await run(t, "change-stack-size", { limits: ["--as=400000000"] }), {
    status: 0,
    output: "",
  });
});

test("a pending fiber with no room for a stack starts once there is", async (t) => {
  assert.deepEqual(await run(t, "start-late", { limits: ["--as=400000000"] }), {
    status: 0,
    output: "it waits\nit has started\n",
  });
});

test("sockets pass the soft limit, which still holds for select and for children", async (t) => {
  assert.deepEqual(await run(t, "pass-the-soft-limit", { limits: ["--nofile=1024:4096"] }), {
    status: 0,
    output: "a library gets a descriptor that select can take\na child gets 1024\n",
  });
});

test("no socket takes the place of a closed standard stream", async (t) => {
  assert.equal((await run(t, "closed-streams")).status, 0);
});

test("errno is right in a loop that waits, and in the inline functions of earlier headers", async (t) => {
  assert.deepEqual(await run(t, "errno"), { status: 0, output: "" });
});

for (const POLDER_POLLER of ["epoll", "uring"]) {
  test(`with ${POLDER_POLLER}, a forked child takes nothing from its parent`, async (t) => {
    assert.deepEqual(await run(t, "fork", { env: { POLDER_POLLER } }), {
      status: 0,
      output:
        "a signal ends a child with 143\na child that returns ends with 0\nthe parent still accepts\n",
    });
  });
}

test("a fiber may exit, though statics own it", async (t) => {
  assert.deepEqual(await run(t, "exit"), { status: 42, output: "" });
  assert.deepEqual(await run(t, "exit-under-a-mutex"), { status: 42, output: "" });
});

test("a listener is adopted as from systemd, and children die with a killed server", async (t) => {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  const activate = [
    "-c",
    "LISTEN_PID=$$ LISTEN_FDS=1 exec $0 activated",
    binary("process_scenarios"),
  ];
  const server = launch(t, "sh", activate, {
    stdio: ["pipe", "pipe", "pipe", listener._handle.fd],
  });
  listener.close();
  const client = (await open(t, port)).on("error", () => {});
  const children = (await lineReader(client)()).split(" ");
  const runs = (id) => readFile(`/proc/${id}/cmdline`, "utf8").then(Boolean, () => false);
  assert.deepEqual(await Promise.all(children.map(runs)), [true, true]);
  server.child.kill("SIGKILL");
  for (const id of children) await until(t, async () => !(await runs(id)));
});

test("an abort names its fiber", async (t) => {
  const { status, output } = await run(t, "abort");
  assert.match(
    output,
    /^polder: SIGABRT in fiber \d+ "culprit", spawned at .*scenarios.cpp:\d+\n$/,
  );
  assert.equal(status, "SIGABRT");
});

test("a crash names its fiber, and goes on to the program's handler", async (t) => {
  const { status, output } = await run(t, "crash-under-a-handler");
  assert.match(output, /^polder: SIGSEGV in fiber \d+ "culprit".*\nthe usual handler\n$/);
  assert.equal(status, 42);
});
