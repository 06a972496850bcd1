import assert from "node:assert/strict";
import { test } from "node:test";

import { assertTraced, crashes } from "../support/crashes.js";
import { runToEnd } from "../support/programs.js";

for (const how of crashes) {
  test(`with -g, "${how}" gives the fiber and the lines of an inlined call`, async (t) => {
    const { status, output } = await runToEnd(t, "crashes", [how]);
    assert.equal(status, 134, output);
    assertTraced(output, how);
  });
}

test("a program with -g that does not crash says nothing", async (t) => {
  assert.deepEqual(await runToEnd(t, "crashes", []), { status: 0, output: "" });
});
