// A second host, which shares no code with Wasmtime: jco turns the component into JavaScript.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { exchange, lineReader, open } from "../support/clients.js";
import { binary, launch, scratchDirectory } from "../support/programs.js";

test("echo under jco", async (t) => {
  // jco starts a second process. This hook ends both, before that of `launch` waits for them.
  t.after(() => process.kill(-jco.child.pid, "SIGKILL"));
  // jco offers its program only the shim for WASI 0.2.
  const folder = scratchDirectory(t);
  symlinkSync(process.env.POLDER_WASM_MODULES, join(folder, "node_modules"));
  const args = ["run", "--jco-dir", join(folder, "program"), binary("echo.wasm")];
  const env = { PATH: [process.env.POLDER_JCO_NODE, process.env.PATH].filter(Boolean).join(":") };
  const jco = launch(t, "jco", [...args, "--listen", "127.0.0.1:0"], { detached: true, env });
  const port = Number((await jco.waitFor(/listening on 127\.0\.0\.1:(\d+)\n/))[1]);

  await t.test("returns bulk whole, to the end of a half-closed stream", async (t) => {
    const bytes = randomBytes(4 << 20);
    assert.ok(bytes.equals(await exchange(t, port, bytes)));
  });

  await t.test("serves many clients at once", async (t) => {
    const clients = await Promise.all(Array.from({ length: 100 }, () => open(t, port)));
    for (const [index, client] of [...clients.entries()].reverse()) {
      client.write(`${index}\n`);
      assert.equal(await lineReader(client)(), `${index}`);
    }
  });

  await t.test("outlives clients that reset or never read", async (t) => {
    (await open(t, port)).on("error", () => {}).write(Buffer.alloc(16 << 20));
    for (let count = 0; count < 20; count++) {
      const rude = await open(t, port);
      rude.write("never read", () => rude.resetAndDestroy());
      await once(rude, "close");
    }
    assert.equal(String(await exchange(t, port, "still here")), "still here");
  });
});
