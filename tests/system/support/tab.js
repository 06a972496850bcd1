// The target's programs in a Chromium tab, beside a bridge that reaches loopback.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

import { startBridge } from "../../../web/bridge/src/server.js";
import { launchChromium } from "./chromium.js";
import { binary, root } from "./programs.js";

const serveFiles =
  (find) =>
  ({ url }, response) => {
    if (/^\/(host|bridge\/protocol)\/[\w-]+\.js$/.test(url)) {
      response
        .setHeader("Content-Type", "text/javascript")
        .end(readFileSync(join(root, "web", url)));
    } else {
      const [, name, map] = url.match(/^(\/\w+\.wasm)(\.map(?=\?))?/) ?? [];
      if (name && !map) response.setHeader("Content-Type", "application/wasm");
      response.end(name ? readFileSync(find(name) + (map ?? "")) : "");
    }
  };

/** `find` gives a module's path from its name. */
export async function openTab(t, find = binary, launchBrowser = launchChromium) {
  const site = createServer(serveFiles(find)).listen(0, "127.0.0.1");
  await once(site, "listening");
  t.after(() => site.close());
  const origin = `http://127.0.0.1:${site.address().port}`;
  const bridge = await startBridge({
    bind: { host: "127.0.0.1", port: 0 },
    allowOrigin: [origin],
    allowListen: ["127.0.0.1:*"],
    allowDial: ["127.0.0.1:*"],
  });
  t.after(() => bridge.close());
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(origin);

  const runToEnd = (name, args) =>
    page.evaluate(
      async ([name, options]) => {
        const { start, lines } = await import("/host/polder.js");
        let output = "";
        const stdout = lines((line) => (output += `${line}\n`));
        const program = await start(`/${name}.wasm`, { ...options, stdout });
        return { status: await program.exited, output };
      },
      [name, { bridge: bridge.url, args }],
    );
  const crashOf = (name, args) =>
    page.evaluate(
      async ([name, args]) => {
        const { start } = await import("/host/polder.js");
        return (await start(`/${name}.wasm`, { args })).exited.catch((error) => error.stack);
      },
      [name, args],
    );
  return { page, bridge, runToEnd, crashOf };
}
