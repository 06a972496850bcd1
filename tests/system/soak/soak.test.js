import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";

import { start, target } from "../support/programs.js";

const seconds = Number(process.env.POLDER_SOAK_SECONDS ?? 3);

test(`${seconds} s of soak lose no byte and leak nothing`, async (t) => {
  const program = start(t, "soak");
  const { pid, stdin } = program.child;
  const soakFor = async (length) => {
    program.output = "";
    stdin.write(`${Math.ceil(length)}\n`);
    const [report, exchanges] = await program.waitFor(/quiet after (\d+) exchanges and \d+ bytes/);
    const descriptors = readdirSync(`/proc/${pid}/fd`).length;
    const kilobytes = parseInt(
      readFileSync(`/proc/${pid}/status`, "utf8").match(/VmRSS:\s*(\d+)/)[1],
    );
    t.diagnostic(`${report}: ${descriptors} descriptors, ${kilobytes} KB`);
    return { exchanges: Number(exchanges), descriptors, kilobytes };
  };

  const warm = await soakFor(seconds / 4);
  let end = await soakFor((seconds * 3) / 4);
  assert.ok(end.exchanges > warm.exchanges);
  // A host may still be closing the last few.
  for (let look = 0; look < 200 && end.descriptors > warm.descriptors; look++)
    end = await soakFor(0);
  assert.ok(end.descriptors <= warm.descriptors);
  // A short run is still warming up, and sanitizers hold freed memory back.
  if (seconds >= 60 && !target.endsWith("san"))
    assert.ok(end.kilobytes <= warm.kilobytes * 1.25 + 8192);
  stdin.end();
  assert.equal((await program.ended).status, 0, program.output);
});
