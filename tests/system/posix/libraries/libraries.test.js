// Libraries that know nothing of fibers, inside `cooperative`, on two workers with no spares.
import { test } from "node:test";

import { isWasm } from "../../support/programs.js";
import { checkCalls, startPostgres, startRedis, startWeb } from "./servers.js";

test("hiredis makes 1,000 calls at once, and a timeout ends each", async (t) => {
  await checkCalls(t, 1000, await startRedis(t));
});

for (const scheme of isWasm ? ["http"] : ["http", "https"]) {
  test(`libcurl makes 1,000 ${scheme} calls at once, and a timeout ends each`, async (t) => {
    await checkCalls(t, 1000, await startWeb(t, scheme));
  });
}

if (!isWasm)
  test("libpq makes 100 calls at once, and a timeout ends each", async (t) => {
    const server = await startPostgres(t);
    await checkCalls(t, 100, server);
    await server.stop();
  });
