// The pass in wasm/prepare, on forms and faults that a compiler gives rarely or never.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Refusal } from "../../../wasm/prepare/bytes.mjs";
import { Op } from "../../../wasm/prepare/instructions.mjs";
import { Module } from "../../../wasm/prepare/module.mjs";
import { prepare as prepareModule } from "../../../wasm/prepare/prepare.mjs";
import { scratchDirectory } from "../support/programs.js";

/** Assembles the text with the hooks that the pass needs, and runs the pass. */
function prepare(t, text, { imports = "", damage = (bytes) => bytes, ...options } = {}) {
  const [source, path] = ["wat", "wasm"].map((end) => join(scratchDirectory(t), end));
  writeFileSync(
    source,
    `(module ${imports}
      (tag $a (param i32)) (tag $b (param i32))
      (global $seen (export "seen") (mut i32) (i32.const 0))
      (global $__stack_pointer (mut i32) (i32.const 0))
      (func $start (export "polder_start") (export "polder_on_stack_overflow") (export "polder_on_throw")
        (export "polder_on_unwind") (export "polder_on_null_pointer"))
      (func $on_uncaught (export "polder_on_uncaught") (param i32) (global.set $seen (local.get 0)))
      (func $check (export "polder_check_not_parking"))
      (func $throw (param i32) (result i32)
        (if (i32.gt_s (local.get 0) (i32.const 0)) (then (throw $a (local.get 0))))
        (if (local.get 0) (then (throw $b (local.get 0))))
        (i32.const 0))
      ${text})`,
  );
  const features = "exception-handling reference-types multivalue simd bulk-memory threads";
  const enable = features.split(" ").map((name) => `--enable-${name}`);
  execFileSync("wasm-as", [source, "-g", "-o", path, ...enable]);

  // The four above, and then the text's own.
  const names = ["", "", "", "", ...(text.match(/^ *\(func \S+/gm) ?? [])];
  const rows = names.map(
    (name) => `  -  0  0         ${name.includes("$c_") ? "libsome.a(c.o)" : "main.o"}:(f)\n`,
  );
  const linkMap = `  -  0  0 CODE\n${rows.join("")}`;
  const defaults = { linkMap, neverParks: [], checksParking: false };
  return prepareModule(new Module(damage(readFileSync(path))), { ...defaults, ...options });
}

function instantiate(t, text) {
  const bytes = prepare(t, text);
  assert.deepEqual(new Module(bytes).tags, []);
  return new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
}

test("legacy clauses choose by tag, and delegate skips those between", (t) => {
  const { choose, skip } = instantiate(
    t,
    `(func (export "choose") (param i32) (result i32)
       (try (result i32) (do (i32.add (i32.const 7) (call $throw (local.get 0))))
         (catch $a (i32.mul (pop i32) (i32.const 10)))
         (catch_all (i32.const 99))))
     (func (export "skip") (param i32) (result i32)
       (try $outer (result i32)
         (do (try (result i32)
           (do (try (result i32) (do (call $throw (local.get 0))) (delegate $outer)))
           (catch_all (i32.const 1))))
         (catch_all (i32.const 2))))`,
  );
  assert.deepEqual([0, 3, -3].map(choose), [7, 30, 99]);
  assert.deepEqual([0, 3].map(skip), [0, 2]);
});

test("rethrow reaches past a later exception, and keeps the tag", (t) => {
  const { outer } = instantiate(
    t,
    `(func $inner (param i32) (result v128)
       (try $first (do (drop (call $throw (local.get 0))))
         (catch_all (try (do (drop (call $throw (i32.const 5)))) (catch_all (rethrow $first)))))
       (v128.const i32x4 8 9 24 25))
     (func (export "outer") (param i32) (result i32)
       (try (result i32) (do (i32x4.extract_lane 2 (call $inner (local.get 0))))
         (catch $a (pop i32))
         (catch $b (i32.mul (pop i32) (i32.const 2)))))`,
  );
  assert.deepEqual([0, 3, -3].map(outer), [24, 3, -6]);
});

test("an exnref can be kept, passed and thrown again", (t) => {
  const { outer } = instantiate(
    t,
    `(func $again (param exnref) (throw_ref (local.get 0)))
     (func $inner (param i32) (result i32) (local $kept exnref)
       (local.set $kept (block $all (result exnref)
         (return (try_table (result i32) (catch_all_ref $all) (call $throw (local.get 0))))))
       (block $ignored (try_table (catch_all $ignored) (drop (call $throw (i32.const 5)))))
       (call $again (local.get $kept))
       (unreachable))
     (func (export "outer") (param i32) (result i32)
       (block $on_a (result i32)
         (return (i32.mul (i32.const 2) (block $on_b (result i32)
           (return (try_table (result i32) (catch $a $on_a) (catch $b $on_b)
             (call $inner (local.get 0)))))))))`,
  );
  assert.deepEqual([0, 3, -3].map(outer), [0, 3, -6]);
});

test("an exception that would reach the host goes to the hook", (t) => {
  const { leak, seen } = instantiate(t, `(export "leak" (func $throw))`);
  assert.throws(() => leak(42), WebAssembly.RuntimeError);
  assert.equal(seen.value, 42);
  assert.equal(leak(0), 0);
});

test("each atomic update gives what the engine's own gives", (t) => {
  const widths = ["i32", "i64"].flatMap((type) =>
    ["", "8", "16", ...(type === "i64" ? ["32"] : [])].map((bits) => ({ type, bits })),
  );
  const updates = widths.flatMap(({ type, bits }) =>
    ["add", "sub", "and", "or", "xor", "xchg", "cmpxchg"].map((operation, index) => {
      const operand = (name) =>
        type === "i64" ? `(local.get ${name})` : `(i32.wrap_i64 (local.get ${name}))`;
      const operands = [...(operation === "cmpxchg" ? ["$expected"] : []), "$value"].map(operand);
      const update = `(${type}.atomic.rmw${bits}.${operation}${bits && "_u"} offset=8 (i32.const 8) ${operands.join(" ")})`;
      return `(func (export "${type}.${bits}.${index}") (param $old i64) (param $expected i64) (param $value i64) (result i64 i64)
        (i64.atomic.store (i32.const 16) (local.get $old))
        (tuple.make 2 ${type === "i64" ? update : `(i64.extend_i32_u ${update})`} (i64.atomic.load (i32.const 16))))`;
    }),
  );
  let engines;
  const keep = (bytes) => (
    (engines = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports),
    bytes
  );
  const bytes = prepare(t, `(memory 1)\n${updates.join("\n")}`, { damage: keep });
  const instructions = new Module(bytes).functions.flatMap((each) => each.instructions);
  assert.ok(instructions.every(({ op }) => op !== Op.atomic));

  const lowered = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
  const names = Object.keys(lowered).filter((name) => /^i(32|64)/.test(name));
  assert.equal(names.length, updates.length);
  const old = 0x1234_5678_9abc_def0n;
  for (const name of names) {
    for (const expected of [old, 0xf0n, 0xdef0n, 0x9abc_def0n, -16n, 0n]) {
      assert.deepEqual(
        lowered[name](old, expected, -77n),
        engines[name](old, expected, -77n),
        name,
      );
    }
  }
});

test("what parks follows from calls, tables and signatures", (t) => {
  const imports = ["start_unwind", "stop_unwind", "start_rewind"]
    .map((name) => `(import "asyncify" "${name}" (func $${name}))`)
    .join("");
  const text = `(table 3 funcref) (elem (i32.const 0) $body $idle)
    (func $suspend (call $start_unwind))
    (func $run (call $start_rewind) (call $enter) (call $stop_unwind))
    (func $enter (call_indirect (param i32) (i32.const 0) (i32.const 0)))
    (func $body (param i32) (call $suspend) (call $other_signature) (call $c_library))
    (func $idle (param i64))
    (func $other_signature (call_indirect (param i64) (i64.const 0) (i32.const 1)))
    (func $c_library (call $enter) (call $other_signature))
    (func $thread_only (call $run) (call $suspend))`;
  const outcome = (options) => {
    const { functions } = new Module(prepare(t, text, { imports, ...options }));
    const check = functions.findIndex(({ name }) => name === "check");
    const isCheck = ({ op, operand }) => op === Op.call && operand === check;
    return functions.flatMap(({ name, instructions }) => {
      const checks = instructions.filter(isCheck).length;
      return name.endsWith(".parks") ? name : checks > 0 ? `${name}:${checks}` : [];
    });
  };
  const always = ["suspend.parks", "enter.parks", "body.parks"];
  assert.deepEqual(outcome(), [...always, "c_library.parks"]);
  assert.deepEqual(outcome({ neverParks: ["libsome.a"] }), [...always, "c_library:1"]);
  assert.deepEqual(outcome({ neverParks: ["libsome.a"], checksParking: true }), [
    ...always,
    ...["other_signature:1", "c_library:2", "thread_only:2"],
  ]);
});

for (const [fault, text, options, words] of [
  ["a tag of another type", "(tag $wide (param i64))", {}, /other exceptions than those of C\+\+/],
  ["a host's tag", "", { imports: `(import "js" "tag" (tag (param i32)))` }, /the tag js\.tag/],
  ["a cut file", "", { damage: (bytes) => bytes.subarray(0, -3) }, /cut short/],
  ["a file of text", "", { damage: () => Buffer.from("text") }, /not a core WebAssembly module/],
]) {
  test(`${fault} is refused with a message`, (t) => {
    assert.throws(
      () => prepare(t, text, options),
      (error) => error instanceof Refusal && words.test(error.message),
    );
  });
}
