import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { root, runToEnd } from "../support/programs.js";

test("the manual's table of capabilities is the library's", async (t) => {
  const page = readFileSync(join(root, "docs/io.md"), "utf8");
  const rows = page.match(/^\|.*\| (yes|no) +\|$/gm).map((row) => row.replace(/ +/g, " "));
  const { output } = await runToEnd(t, "scenarios", ["capabilities"]);
  assert.deepEqual(rows, output.trim().split("\n"));
});
