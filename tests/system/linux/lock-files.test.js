import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { launch, root } from "../support/programs.js";

for (const folder of [".", "wasm"]) {
  test(`npm keeps its registry's address out of ${folder}/package-lock.json`, async (t) => {
    const cwd = join(root, folder);
    const query = ["config", "get", "omit-lockfile-registry-resolved", "--userconfig=/dev/null"];
    assert.match((await launch(t, "npm", query, { cwd }).ended).output, /^true$/m);
    assert.doesNotMatch(readFileSync(join(cwd, "package-lock.json"), "utf8"), /"resolved":/);
  });
}
