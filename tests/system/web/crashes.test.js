// A crash in a real browser.
import assert from "node:assert/strict";
import { SourceMap } from "node:module";
import { test } from "node:test";

import { assertTraced, crashes, lineOf } from "../support/crashes.js";
import { openTab } from "../support/tab.js";
import { BROWSERS } from "./demo.js";

for (const [name, launchBrowser] of Object.entries(BROWSERS)) {
  test(`${name} gives the fiber and the source lines of a crash`, async (t) => {
    const { crashOf } = await openTab(t, undefined, launchBrowser);
    for (const how of crashes) assertTraced(await crashOf("crashes", [how]), how);
  });
}

test("Chromium's debugger stops at a trap, and its map has that line's source", async (t) => {
  const { page, crashOf } = await openTab(t);
  const session = await page.context().newCDPSession(page);
  const scripts = new Map();
  let offset, script;
  session.on("Debugger.scriptParsed", (parsed) => scripts.set(parsed.scriptId, parsed));
  session.on("Debugger.paused", ({ callFrames: [{ location }] }) => {
    offset ??= location.columnNumber;
    script ??= scripts.get(location.scriptId);
    void session.send("Debugger.resume");
  });
  await session.send("Debugger.enable");
  await session.send("Debugger.setPauseOnExceptions", { state: "all" });
  await crashOf("crashes", ["trap"]);

  const map = await (await fetch(new URL(script.sourceMapURL, script.url))).json();
  const { originalSource, originalLine } = new SourceMap(map).findEntry(0, offset);
  assert.equal(originalLine + 1, lineOf("trap"));
  const source = map.sourcesContent[map.sources.indexOf(originalSource)];
  assert.match(source.split("\n")[originalLine], /__builtin_trap/);
});
