import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { WASI } from "node:wasi";

import { binary } from "../support/programs.js";

test("no timer fires early on a host whose clock events do", async () => {
  const args = ["scenarios", "sleep-exactly"];
  const wasi = new WASI({ version: "preview1", args, returnOnExit: true });
  let now = 1_000_000_000n;
  let polls = 0;
  const memory = () => new DataView(instance.exports.memory.buffer);

  const imports = {
    ...wasi.wasiImport,
    clock_time_get(_clock, _precision, result) {
      memory().setBigUint64(result, now, true);
      return 0;
    },
    // With no sockets, the clock is the only subscription. It is reported after half of its time.
    poll_oneoff(subscription, event, count, eventCount) {
      assert.equal(count, 1);
      const timeout = memory().getBigUint64(subscription + 24, true);
      assert.ok(timeout > 0n, "some hosts sleep for ever on a timeout of zero");
      now += (timeout + 1n) / 2n;
      polls++;
      new Uint8Array(memory().buffer, event, 32).fill(0);
      memory().setUint32(eventCount, 1, true);
      return 0;
    },
  };
  const module = readFileSync(binary("scenarios.wasm"));
  const { instance } = await WebAssembly.instantiate(module, { wasi_snapshot_preview1: imports });
  assert.equal(wasi.start(instance), 0);
  assert.ok(polls > 50);
});
