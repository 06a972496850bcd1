// Libraries that know nothing of fibers, inside `cooperative`.
import assert from "node:assert/strict";
import { test } from "node:test";

import { isWasm, runToEnd, start } from "../../support/programs.js";
import { checkLocker } from "./locker.js";
import { checkCalls, startPostgres, startRedis, startWeb } from "./servers.js";

test("hiredis makes 1,000 calls at once, and a timeout ends each", async (t) => {
  await checkCalls(t, 1000, await startRedis(t));
});

for (const scheme of isWasm ? ["http"] : ["http", "https"]) {
  test(`libcurl makes 1,000 ${scheme} calls at once, and a timeout ends each`, async (t) => {
    await checkCalls(t, 1000, await startWeb(t, scheme));
  });
}

if (!isWasm) {
  test("Asio makes 1,000 calls at once, and a timeout ends each", async (t) => {
    await checkCalls(t, 1000, await startRedis(t, "asio"));
  });

  test("libpq makes 100 calls at once, and a timeout ends each", async (t) => {
    const server = await startPostgres(t);
    await checkCalls(t, 100, server);
    await server.stop();
  });

  test("the manual's pool stops queries, keeps its connections and commits once", async (t) => {
    const server = await startPostgres(t);
    assert.deepEqual(await runToEnd(t, "postgres_recipe", [server.settings]), {
      status: 0,
      output: "timed out: 100\nconnections kept: 4\nof them idle: 3\nbalance: 1\n",
    });
    await server.stop();
  });

  test("the example service keeps its users apart, and leaves nothing in PostgreSQL", (t) =>
    checkLocker(t, (args) => start(t, "locker", args)));
}
