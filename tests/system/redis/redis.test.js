import assert from "node:assert/strict";
import { test } from "node:test";

import { launch, runToEnd } from "../support/programs.js";
import { launchRedis } from "../support/redis.js";

test("the redis example talks to a real Redis", async (t) => {
  const port = await launchRedis(t);

  const value = "one\r\nFLUSHALL\r\ncafé";
  const { status, output } = await runToEnd(t, "redis", [
    "--to",
    `127.0.0.1:${port}`,
    "--value",
    value,
  ]);
  assert.match(output, /value: one\r\nFLUSHALL\r\ncafé\n20 fibers counted to 1000\n/);
  assert.equal(status, 0);
  const count = await launch(t, "redis-cli", [
    "-h",
    "127.0.0.1",
    "-p",
    port,
    "GET",
    "polder:example:count",
  ]).ended;
  assert.equal(count.output, "1000\n");
});
