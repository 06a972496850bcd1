// The Open POSIX Test Suite's tests of threads and semaphores, each built with polder-cc.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";

import { compile, succeed } from "../support.js";
import { whyLeftOut } from "./pthreads-left-out.js";

const suite = process.env.POLDER_POSIX_SUITE;
const interfaces = join(suite, "conformance/interfaces");
const flags = ["-w", "-std=gnu89", "-D_GNU_SOURCE", `-I${suite}/include`];

const names = readdirSync(interfaces, { recursive: true })
  .filter((path) => /^(pthread|sem)_\w+\/\d+-\d+\.c$/.test(path))
  .map((path) => path.slice(0, -".c".length))
  .sort();

// Most of them sleep for seconds.
describe("the Open POSIX Test Suite", { concurrency: 6 }, () => {
  for (const name of names) {
    test(name, { skip: whyLeftOut(name), timeout: 60_000 }, async (t) => {
      const program = await compile(t, [...flags, join(interfaces, `${name}.c`)]);
      await succeed(t, "polder-run", [program]);
    });
  }
});
