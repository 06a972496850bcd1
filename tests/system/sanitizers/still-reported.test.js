// Annotating the switches must not blind the sanitizers.
import assert from "node:assert/strict";
import { test } from "node:test";

import { runToEnd, target } from "../support/programs.js";

const [scenario, report] =
  target === "asan"
    ? ["overrun-buffer", /AddressSanitizer: stack-buffer-overflow/]
    : ["race", /ThreadSanitizer: data race/];

test(`${scenario} in a fiber is reported`, async (t) => {
  const { status, output } = await runToEnd(t, "scenarios", [scenario], {
    env: { POLDER_WORKERS: "2" },
  });
  assert.match(output, report);
  assert.notEqual(status, 0);
});
