import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { test } from "node:test";
import { MAX_PENDING_NAMES } from "../../web/bridge/src/limits.js";
import { Permissions } from "../../web/bridge/src/permissions.js";
import { Resolver } from "../../web/bridge/src/resolver.js";
import { parseRules } from "../../web/bridge/src/rules.js";
import { LOOPBACK, setUp } from "./support/fixtures.js";

/** A resolver that answers nothing until `release` is called. */
function stuckResolver(t) {
  const gate = new EventEmitter();
  const answer = once(gate, "open").then(() => [LOOPBACK]);
  return { lookup: t.mock.fn(() => answer), release: () => gate.emit("open") };
}

test("a domain pattern covers the names under it and no others", async (t) => {
  const lookup = async () => ["::1", LOOPBACK];
  const { program } = await setUp(t, { allowResolve: ["*.corp.test"], lookup });
  assert.deepEqual(await program.resolve("DB.corp.test."), ["::1", LOOPBACK]);
  for (const name of ["corp.test", "notcorp.test", "db.corp.test.other.test"]) {
    await assert.rejects(program.resolve(name), { code: "EACCES" });
  }
  await assert.rejects(program.resolve("other.test\0.corp.test"), { code: "EINVAL" });
});

test("a final dot reaches the resolver, and the rules ignore it", async (t) => {
  const { lookup, release } = stuckResolver(t);
  const { program } = await setUp(t, { allowDial: ["db:5432"], lookup });
  const answers = ["DB.", "db", "db."].map((name) => program.resolve(name));
  await program.roundTrip();
  release();
  await Promise.all(answers);
  assert.deepEqual(
    lookup.mock.calls.map((call) => call.arguments[0]),
    ["db.", "db"],
  );
});

test("a rule with a name covers what its absolute form resolves to", async () => {
  const address = { host: "192.0.2.1", port: 5432 }; // It is only judged, never dialled.
  const permissions = new Permissions(parseRules({ allowDial: ["db:5432"] }));
  await new Resolver(permissions, async () => [address.host]).resolve("db.");
  assert.ok(permissions.allows("dial", address));
});

test("a failed lookup has the resolver's error code", async (t) => {
  const lookup = () => Promise.reject(Object.assign(new Error("unknown"), { code: "ENOTFOUND" }));
  const { program } = await setUp(t, { allowResolve: ["*"], lookup });
  await assert.rejects(program.resolve("missing.test"), { code: "ENOTFOUND" });
});

test("cancelled lookups hold no slot and do not fail a later one", async (t) => {
  const { lookup, release } = stuckResolver(t);
  const { program, client } = await setUp(t, { allowResolve: ["*"], lookup, maxStreams: 2 });
  for (let count = 0; count < 1000; count++) client.close(client.resolve("slow.test"));
  await client.drained();
  const answer = program.resolve("slow.test");
  await program.roundTrip();
  release();
  assert.deepEqual(await answer, [LOOPBACK]);
  assert.equal(lookup.mock.callCount(), 1);
});

test("the names at the resolver are limited", async (t) => {
  const { lookup, release } = stuckResolver(t);
  const { program, client } = await setUp(t, { allowResolve: ["*"], lookup });
  for (let count = 0; count < MAX_PENDING_NAMES; count++) client.resolve(`host${count}.test`);
  await assert.rejects(program.resolve("more.test"), { code: "EAI_AGAIN" });
  release();
  assert.deepEqual(await program.resolve("more.test"), [LOOPBACK]);
});
