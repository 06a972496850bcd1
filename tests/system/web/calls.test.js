// Calls between a page and its program, in this process.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { WebSocket } from "ws";

import { start } from "../../../web/host/polder.js";
import { binary, until } from "../support/programs.js";

const module = await WebAssembly.compile(readFileSync(binary("page_calls.wasm")));
const HOUR = 3_600_000;

async function launch(t, options) {
  const program = await start(module, { WebSocket, ...options });
  t.after(() => Promise.allSettled([program.stop()]));
  return Object.assign(program, {
    runs: (count) => until(t, async () => (await program.exports.running()) === count),
  });
}

test("every kind of value comes back as it went, in both directions", async (t) => {
  const { exports } = await launch(t, { functions: { same: async (value) => value } });
  const large = new Uint8Array(randomBytes(10_000_000));
  const texts = ["", "\uFEFFwörld\0🌊", "ж".repeat(5_000_000)];
  const numbers = [0, -0, 0.1, NaN, -Infinity, 2 ** 60, -(2n ** 63n), 2n ** 63n - 1n];
  for (const value of [undefined, true, false, ...numbers, ...texts, new Uint8Array(), large]) {
    assert.deepEqual(await exports.same(value), value);
    assert.deepEqual(await exports.ask("same", value), value);
  }
  const bytes = Uint8Array.of(1, 2, 3, 4);
  const calls = [bytes.buffer, new DataView(bytes.buffer, 1, 2)].map((each) => exports.same(each));
  bytes.fill(0);
  assert.deepEqual(await Promise.all(calls), [Uint8Array.of(1, 2, 3, 4), Uint8Array.of(2, 3)]);
});

test("a wrong call rejects with its cause, and the program goes on", async (t) => {
  const { exports } = await launch(t);
  const good = [200, 1.5, true, "+", Buffer.from("x")];
  assert.equal(await exports.typed(...good), "202+x");
  for (const [call, message] of [
    [exports.typed(...good.with(0, 256)), /typed: argument 1: .* whole number from 0 to 255/],
    [exports.typed(...good.with(0, 0.5)), /argument 1: .* whole number/],
    [exports.typed(...good.with(1, "1")), /argument 2: it must be a number/],
    [exports.typed(...good.slice(0, 4)), /argument 5: it must be bytes/],
    [exports.typed(...good, 1), /argument 6 is one too many/],
    [exports.same({ a: 1 }), /a value must be a string/],
    [exports.same(2n ** 63n), /must fit 64 bits/],
    [exports.text(Uint8Array.of(255)), /not UTF-8/],
    [exports.fail(), /fail: no such dike/],
    [exports.raise(), /thrown on purpose/],
    [exports.absent(), /exports no absent/],
  ].map(([call, message]) => [call.catch(String), message])) {
    assert.match(await call, message);
  }
  assert.equal(await exports.running(), 0);
});

test("calls wait side by side, and a signal cancels just its own", async (t) => {
  const { exports, runs } = await launch(t);
  const controllers = Array.from({ length: 1000 }, () => new AbortController());
  const calls = controllers.map(({ signal }) =>
    exports.waitAndSay("", HOUR, { signal }).catch(String),
  );
  await runs(1000);
  for (const each of controllers.slice(1)) each.abort("enough");
  assert.deepEqual(new Set(await Promise.all(calls.slice(1))), new Set(["enough"]));
  await runs(1);
  assert.equal(await exports.waitAndSay("still", 1, {}), "still");
  await assert.rejects(exports.waitAndSay("", HOUR, AbortSignal.abort()), { name: "AbortError" });
});

test("past max_calls they wait in the page, where they can be aborted", async (t) => {
  const { exports } = await launch(t, { args: ["2"] });
  const words = Array.from({ length: 20 }, (_, index) => `word ${index}`);
  const calls = words.map((word) => exports.waitAndSay(word, 1));
  const controller = new AbortController();
  const aborted = exports.trap(controller.signal);
  controller.abort();
  await assert.rejects(aborted, { name: "AbortError" });
  assert.deepEqual(await Promise.all(calls), words);
  assert.equal(await exports.running(), 0);
});

test("a fiber parks on the page's promise, and its cancel aborts that", async (t) => {
  const { promise: aborted, resolve } = withResolvers();
  const functions = {
    refuse: () => Promise.reject(new RangeError("not today")),
    object: () => ({}),
    number: () => "seven",
    again: (value) => exports.same(value),
    never: (_, { signal }) => once(signal, "abort").then(resolve),
  };
  const { exports } = await launch(t, { functions });
  assert.equal(await exports.ask("again", 7), 7);
  await assert.rejects(exports.ask("refuse"), /call the page's refuse: RangeError: not today/);
  await assert.rejects(exports.ask("object"), /a value must be/);
  await assert.rejects(exports.ask("toString"), /have none of that name/);
  await assert.rejects(exports.askForNumber(), /must be a whole number/);
  await assert.rejects(exports.ask("never", null, 1), /timed out/);
  await aborted;
});

function withResolvers() {
  let resolve;
  return { promise: new Promise((settle) => (resolve = settle)), resolve };
}

test("however the program ends, no call is left waiting", async (t) => {
  for (const [end, message] of [
    [(program) => program.stop(), /the program has ended/],
    [(program) => program.exports.finish(), /cancelled/],
    [(program) => program.exports.trap().catch(() => {}), /the program has crashed/],
  ]) {
    const program = await launch(t);
    const exited = program.exited.catch(String);
    const call = program.exports.waitAndSay("", HOUR).catch(String);
    await program.runs(1);
    await end(program);
    assert.match(await call, message);
    assert.match(String(await exited), /^(null|0|RuntimeError: .* in fiber \d+ "trap".*)$/);
    await assert.rejects(program.exports.running(), /the program has/);
  }
});
