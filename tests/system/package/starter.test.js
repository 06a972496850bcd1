// The starter, built outside the checkout as its README says, serves real clients on each host.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { launchChromium } from "../support/chromium.js";
import { launch, root } from "../support/programs.js";
import { makeRepository, makeUser, rebuilding, unpackPackage } from "./support.js";

const announcement = /listening on 127\.0\.0\.1:(\d+)/;

async function passAMessage(port) {
  const url = `http://127.0.0.1:${port}/messages`;
  const waiting = fetch(url);
  assert.equal((await fetch(url, { method: "POST", body: "héllo" })).status, 202);
  assert.equal(await (await waiting).text(), "héllo");
}

async function serveAsCommand(t, cwd, command, ...args) {
  const [, port] = await launch(t, command, [...args, "127.0.0.1:0"], { cwd }).waitFor(
    announcement,
  );
  await passAMessage(port);
}

async function serveInATab(t, cwd) {
  const site = "-u -m http.server --bind 127.0.0.1 --directory build/browser/bin 0".split(" ");
  const [, sitePort] = await launch(t, "python3", site, { cwd }).waitFor(/ port (\d+)/);
  const origin = `http://localhost:${sitePort}`;

  const npx = "--yes --package ./build/browser/polder-bridge-0.2.0.tgz polder-bridge".split(" ");
  const flags = `--bind 127.0.0.1:0 --allow-origin ${origin} --allow-listen 127.0.0.1:0`.split(" ");
  // npx passes no signal on, so it gets a process group that can be ended as a whole.
  t.after(() => process.kill(-bridge.child.pid, "SIGKILL"));
  const bridge = launch(t, "npx", [...npx, ...flags], { cwd, detached: true });
  const [, bridgePort] = await bridge.waitFor(/ws:\/\/127\.0\.0\.1:(\d+)/);

  const browser = await launchChromium();
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(`${origin}/?bridge-port=${bridgePort}&port=0`);
  const output = await page.locator("pre", { hasText: /./ }).textContent();
  assert.match(output, announcement);
  await passAMessage(output.match(announcement)[1]);
}

const routes = {
  "the package": (home) => {
    const prefix = unpackPackage(home);
    return { starter: join(prefix, "share/polder/starter"), env: { CMAKE_PREFIX_PATH: prefix } };
  },
  // Unoptimised, every function is still there for the analysis of what parks to get wrong.
  "a git URL, unoptimised": (home) => ({
    starter: join(root, "starter"),
    env: { POLDER_GIT_URL: makeRepository(home) },
    flags: ["-DCMAKE_BUILD_TYPE=Debug"],
  }),
};

for (const [route, getPolder] of Object.entries(routes)) {
  test(`the starter, from ${route}`, route === "the package" ? {} : rebuilding, async (t) => {
    const { home, attempt, run } = makeUser(t);
    const { starter, env, flags = [] } = getPolder(home);
    const cwd = join(home, "mailbox");
    cpSync(starter, cwd, { recursive: true });
    const unset = await attempt("cmake", ["--preset", "native"], { cwd });
    assert.match(unset.output, /No Polder found\. +Set CMAKE_PREFIX_PATH/);
    const build = async (preset) => {
      await run("cmake", ["--preset", preset, ...flags], { cwd, env });
      await run("cmake", ["--build", "--preset", preset], { cwd });
    };

    await t.test("serves natively, and passes its simulated test", async (t) => {
      await build("native");
      assert.match(await run("ctest", ["--preset", "native"], { cwd }), /0 tests failed out of 1/);
      await serveAsCommand(t, cwd, "build/native/bin/mailbox");
    });
    await t.test("serves in Wasmtime", async (t) => {
      await build("wasmtime");
      const words = "run -S inherit-network build/wasmtime/bin/mailbox.wasm".split(" ");
      await serveAsCommand(t, cwd, process.env.WASMTIME, ...words);
    });
    if (route === "the package") {
      await t.test("serves as a wasi:http service", async (t) => {
        await build("service");
        const words = "serve --addr 127.0.0.1:0 build/service/bin/mailbox.wasm";
        const host = launch(t, process.env.WASMTIME, words.split(" "), { cwd });
        const [origin] = await host.waitFor(/http:\/\/127\.0\.0\.1:\d+/);
        assert.equal(
          (await fetch(`${origin}/messages`, { method: "POST", body: "hi" })).status,
          202,
        );
      });
    }
    await t.test("serves in Chromium", async (t) => {
      await build("browser");
      await serveInATab(t, cwd);
    });
  });
}
