// What Chromium alone does to a page's WebSockets.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { LOOPBACK, setUp, tcpServer } from "../../bridge/support/fixtures.js";
import { launchChromium } from "../support/chromium.js";
import { root } from "../support/programs.js";
import { goBack, newPage } from "./demo.js";

/** `dial` settles with the first failure of a new stream. */
const PAGE = `<!doctype html><script type="module">
  import { BridgeClient, WOULD_BLOCK } from "/host/bridge-client.js";
  globalThis.dial = (options, port) => globalThis.failure = new Promise((resolve) => {
    const client = new BridgeClient({ ...options, onReady(handle) {
      const result = client.read(handle, new Uint8Array(1));
      if (result !== WOULD_BLOCK) resolve(result.code + " " + result.message);
    } });
    client.dial("127.0.0.1", port);
  });
</script>`;

async function serveClient(t) {
  const server = createServer(async (request, response) => {
    const { method, url } = request;
    if (method === "POST") server.emit("report", await text(request));
    const isScript = /^\/(host|bridge\/protocol)\/[\w-]+\.js$/.test(url);
    response.setHeader("Content-Type", isScript ? "text/javascript" : "text/html");
    response.end(isScript ? await readFile(join(root, "web", url)) : PAGE);
  });
  await once(server.listen(0, LOOPBACK), "listening");
  t.after(() => server.close());
  return server;
}

async function openPage(t, origin, flags, options) {
  const browser = await launchChromium(flags, options);
  const page = await newPage(t, browser);
  t.after(() => browser.close());
  await page.goto(origin);
  const dial = (options, port) =>
    page.evaluate(([options, port]) => void globalThis.dial(options, port), [options, port]);
  return { page, dial, failure: () => page.evaluate(() => globalThis.failure) };
}

test("a public page that may not reach the bridge is told so, and gets in once it may", async (t) => {
  const { port } = (await serveClient(t)).address();
  const origin = `http://public.test:${port}`;
  const { page, dial, failure } = await openPage(t, origin, [
    `--host-resolver-rules=MAP public.test ${LOOPBACK}, MAP * ~NOTFOUND, EXCLUDE ${LOOPBACK}`,
    `--ip-address-space-overrides=${LOOPBACK}:${port}=public`,
    `--unsafely-treat-insecure-origin-as-secure=${origin}`,
  ]);
  const { bridge } = await setUp(t, { allowOrigin: [origin] });
  const server = await tcpServer(t);

  // A headless browser says no to its own question.
  await dial({ url: bridge.url }, server.port);
  assert.match(await failure(), /^EACCES .* denies this page local network access/);

  await page.context().grantPermissions(["local-network-access"], { origin });
  await dial({ url: bridge.url }, server.port);
  await server.next();
});

test("a page that comes back from the back/forward cache learns why its streams ended", async (t) => {
  const site = await serveClient(t);
  const origin = `http://${LOOPBACK}:${site.address().port}`;
  const options = { ignoreDefaultArgs: ["--disable-back-forward-cache"] };
  const { page, dial } = await openPage(t, origin, [], options);
  const { bridge } = await setUp(t, { allowOrigin: [origin] });
  const server = await tcpServer(t);
  await dial({ url: bridge.url }, server.port);
  const peerFailed = once((await server.next()).resume(), "error");

  // Playwright loses track of a page that is restored, so the page reports to the server.
  const reported = once(site, "report");
  await page.evaluate(() => {
    globalThis.failure.then((body) => fetch("/", { method: "POST", body }));
  });
  await page.goto(`${origin}/elsewhere`);
  assert.equal((await peerFailed)[0].code, "ECONNRESET");
  await goBack(page);
  assert.match((await reported)[0], /^ENETDOWN lost the connection .* back\/forward cache$/);
});
