// Crashes and signals under polder-run.
import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { assertLines, assertTraced, crashesSource } from "../support/crashes.js";
import { launch, root } from "../support/programs.js";
import { compile, sample, targets } from "./support.js";

const compiler = "polder-c++";
const wasmtime = join(root, "build/sdk/tools/wasmtime/bin/wasmtime");

for (const target of targets) {
  test(`${target}: a debug build traces a trap and a null pointer in a thread`, async (t) => {
    const words = ["-std=c++23", "-g", "-DIN_A_THREAD", crashesSource];
    const program = await compile(t, words, { target, compiler });
    const env = target === "wasip1" ? { WASMTIME: process.env.POLDER_WASIP1_WASMTIME } : {};
    assert.equal((await launch(t, "polder-run", [program], { env }).ended).status, 0);
    for (const how of ["trap", "null", "throw"]) {
      const { status, output } = await launch(t, "polder-run", [program, how], { env }).ended;
      assert.equal(status, 134, output);
      assertTraced(output, how, "thread");
    }
  });

  if (target === "wasip1") continue; // It cannot connect to the relay.

  test(`${target}: polder-run passes signals on`, async (t) => {
    const program = await compile(t, ["-std=c++23", sample("signalled.cpp")], { target, compiler });
    async function start(t, how) {
      const running = launch(t, "polder-run", [program, how], { detached: true });
      const [, address] = await running.waitFor(/ready(?: on (\S+))?\n/);
      return Object.assign(running, { address });
    }

    // A terminal gives Ctrl-C to the whole group.
    for (const [signal, sign] of Object.entries({ SIGTERM: 1, SIGINT: -1 })) {
      await t.test(`requests under way finish after ${signal}`, async (t) => {
        const { address, child, ended } = await start(t, "serve");
        const replies = await Promise.all([1, 2, 3].map(() => fetch(`http://${address}/`)));
        process.kill(sign * child.pid, signal);
        for (const reply of replies) assert.equal(await reply.text(), "begun and finished");
        assert.equal((await ended).status, 0);
      });
    }

    await t.test("a handler and sigwait see them", async (t) => {
      for (const how of ["handle", "wait"]) {
        const { child, ended } = await start(t, how);
        child.kill("SIGHUP");
        assert.deepEqual(await ended, { status: 0, output: "ready\nsignal 1\n" });
      }
    });

    await t.test("one that nobody watches ends the host too, as does SIGKILL", async (t) => {
      for (const signal of ["SIGTERM", "SIGINT", "SIGUSR1", "SIGKILL"]) {
        const { child, ended } = await start(t, "spin");
        child.kill(signal);
        assert.equal((await ended).status, signal); // A host that lived on would keep the pipes open.
      }
    });
  });
}

test("polder-symbolize gives the lines for an optimised program in a plain Wasmtime", async (t) => {
  const words = ["-std=c++23", "-O2", "-g", crashesSource];
  const program = await compile(t, words, { compiler });
  const [map, core] = [`${program}.kept`, `${program}.core`];
  renameSync(`${program}.map`, map);
  const crash = await launch(t, wasmtime, ["run", "-D", `coredump=${core}`, program, "trap"]).ended;
  function symbolize(...args) {
    const command = launch(t, "polder-symbolize", ["--map", map, ...args]);
    command.child.stdin.on("error", () => {}).end(crash.output.replaceAll("\n", "\r\n"));
    return command.ended;
  }
  assertLines((await symbolize(program)).output, "trap");
  assertTraced((await symbolize("--core", core, program)).output, "trap");
  assert.match((await symbolize(crashesSource)).output, /is not from the link that made/);
});
