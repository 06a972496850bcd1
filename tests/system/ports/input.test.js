import assert from "node:assert/strict";
import { closeSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { runToEnd, scratchDirectory } from "../support/programs.js";

async function copyInputFrom(t, path) {
  const input = openSync(path);
  t.after(() => closeSync(input));
  const { status, output } = await runToEnd(t, "scenarios", ["copy-input"], {
    stdio: [input, "pipe", "pipe"],
  });
  assert.equal(status, 0);
  return output.match(/^got [^\n]*/gm) ?? [];
}

test("standard input that is a file is read to its end", async (t) => {
  const path = join(scratchDirectory(t), "input");
  writeFileSync(path, "café\r\n\x1a\nlast");
  assert.deepEqual(await copyInputFrom(t, path), ["got café", "got \x1a", "got last"]);
});

test("standard input that is the null device ends at once", async (t) => {
  assert.deepEqual(await copyInputFrom(t, "/dev/null"), []);
});
