import assert from "node:assert/strict";
import { test } from "node:test";

import { binary, launch, runToEnd, target } from "../support/programs.js";

const runUngranted = (t, name, ...args) =>
  launch(t, process.env.WASMTIME, ["run", binary(`${name}.wasm`), ...args]).ended;

test("a host that grants no network is told which flag to pass", async (t) => {
  const { status, output } = await runUngranted(t, "echo", "--listen", "127.0.0.1:9123");
  assert.match(
    output,
    target === "wasip1" ? /-S preview2=n -S tcplisten=127.0.0.1:9123/ : /-S inherit-network/,
  );
  assert.equal(status, 1);
});

test("a host that looks up no names says so", async (t) => {
  const { output } = await runUngranted(t, "scenarios", "resolve", "polder.test:1");
  assert.match(
    output,
    target === "wasip1" ? /no support here for name lookup/ : /-S allow-ip-name-lookup/,
  );
});

test("a file outside the granted directories names the flag", async (t) => {
  const { output } = await runToEnd(t, "scenarios", ["open", "/nowhere/file"]);
  assert.match(output, /open \/nowhere\/file: .*--dir/);
});
