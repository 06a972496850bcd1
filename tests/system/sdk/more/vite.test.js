// A page in TypeScript, built with Vite and the host script's package, calls hiredis against a real server.
import assert from "node:assert/strict";
import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { build, preview } from "vite";

import { startBridge } from "../../../../web/bridge/src/server.js";
import { freePort, root, scratchDirectory, until } from "../../support/programs.js";
import { launchRedis } from "../../support/redis.js";
import { BROWSERS, newPage } from "../../web/demo.js";
import { ported, sample, succeed } from "../support.js";

async function buildSite(t) {
  const cwd = scratchDirectory(t);
  cpSync(sample("vite"), cwd, { recursive: true });
  const hiredis = ported("redis", "deps/hiredis");
  const words = ["-std=c++23", "-O1", "store.cpp", `-I${hiredis}`, `${hiredis}/libhiredis.a`];
  await succeed(t, "polder-c++", [...words, "-o", "store.wasm"], {
    cwd,
    env: { POLDER_TARGET: "web" },
  });
  const shared = join(root, "build/sdk/share/polder");
  const archive = readdirSync(shared).find((name) => name.startsWith("polder-host"));
  await succeed(t, "npm", ["install", "--offline", "--prefix", cwd, join(shared, archive)], {
    cwd,
  });
  const strictly = "--strict --noEmit --target es2022 --module preserve page.ts".split(" ");
  await succeed(t, join(root, "node_modules/.bin/tsc"), strictly, { cwd });
  const settings = {
    root: cwd,
    logLevel: "error",
    preview: { host: "127.0.0.1", port: await freePort() },
  };
  await build(settings);
  const server = await preview(settings);
  t.after(() => server.close());
  return `http://127.0.0.1:${settings.preview.port}`;
}

test("a bundled page makes 100 calls at once, cancels some, and passes 10 MB", async (t) => {
  const origin = await buildSite(t);
  for (const [name, launchBrowser] of Object.entries(BROWSERS)) {
    await t.test(name, async (t) => {
      const port = await launchRedis(t);
      const bridge = await startBridge({
        bind: { host: "127.0.0.1", port: 0 },
        allowOrigin: [origin],
        allowDial: [`127.0.0.1:${port}`],
      });
      t.after(() => bridge.close());
      const browser = await launchBrowser();
      const complaints = [];
      const page = await newPage(t, browser, complaints);
      t.after(() => browser.close());
      await page.goto(`${origin}/?${new URLSearchParams({ bridge: bridge.url, port })}`);

      const outcome = JSON.parse(await page.locator("body", { hasText: "isIntact" }).textContent());
      const answers = Array.from({ length: 100 }, (_, at) =>
        at % 4 ? `wörd ${at}` : "AbortError",
      );
      assert.deepEqual(outcome, { answers, isIntact: true }, String(complaints));
      const ask = (...words) => succeed(t, "redis-cli", ["-p", port, ...words]);
      assert.equal(await ask("STRLEN", "large"), "10000000\n");
      await until(t, async () => /connected_clients:1\r/.test(await ask("INFO", "clients")));
    });
  }
});
