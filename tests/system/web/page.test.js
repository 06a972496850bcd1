// The demo page under its visitors' hands, and while its servers come and go.
/* global document, innerHeight, scrollTo */
import assert from "node:assert/strict";
import { test } from "node:test";

import { exchange, lineReader, open } from "../support/clients.js";
import {
  BROWSERS,
  drawsFrames,
  echoPort,
  goBack,
  launchDemo,
  newPage,
  sees,
  submit,
} from "./demo.js";

const PHONE = { width: 320, height: 568 };

const isOnScreen = (page, selector) =>
  page.locator(selector).evaluate((element) => {
    const { top, bottom } = element.getBoundingClientRect();
    return top >= 0 && bottom <= innerHeight;
  });

const followsLog = (page) =>
  page.locator("#log").evaluate((log) => log.scrollHeight - log.scrollTop - log.clientHeight < 2);

const bannerGoes = (page) => page.locator("#problem").waitFor({ state: "hidden" });

async function join(page, name) {
  await submit(page, "#name", name);
  await sees(page, "#log", `* ${name} joined`);
}

for (const [name, launchBrowser] of Object.entries(BROWSERS)) {
  test(`the demo page in ${name}`, async (suite) => {
    let demo = await launchDemo(suite);
    const browser = await launchBrowser();
    suite.after(() => browser.close());

    async function openTab(t, crowd = 0) {
      const page = await newPage(t, browser);
      await page.goto(demo.url);
      await page.fill("#crowd", String(crowd));
      await echoPort(page);
      await sees(page, "#connections", crowd.toLocaleString("en"));
      return page;
    }

    async function joinFromTerminal(t, name) {
      const terminal = await open(t, demo.chatPort);
      const next = lineReader(terminal);
      terminal.write(`${name}\n`);
      assert.deepEqual([await next(), await next()], ["* what is your name?", `* ${name} joined`]);
      return { terminal, next };
    }

    await suite.test("a double click joins once, with a name in any script", async (t) => {
      const page = await openTab(t);
      const name = "ж".repeat(32);
      await page.fill("#name", name);
      await page.dblclick("#join button");
      await sees(page, "#log", `* ${name} joined`);
      await page.keyboard.type("hi\n");
      await sees(page, "#log", `${name}: hi`);
      const lines = await page.locator("#log li").allTextContents();
      assert.deepEqual(lines, [`* ${name} joined`, `${name}: hi`]);
    });

    await suite.test("a name that would confuse is refused, and can be mended", async (t) => {
      await joinFromTerminal(t, "Ada");
      const page = await openTab(t);
      for (const [name, refusal] of [
        ["* Bob", "* a name cannot have * or : in it"],
        ["ada", "* somebody here has that name"],
        ["\u3164\u200b", "* a name needs a character that can be seen"],
        ["a\u200bda", "* somebody here has that name"],
        ["🌊".repeat(33), "* a name has at most 32 characters"],
        ["Dr: Who", "* a name cannot have * or : in it"],
      ]) {
        await submit(page, "#name", name);
        await sees(page, "#log li:last-child", refusal);
        assert.equal(await page.evaluate(() => document.activeElement.id), "name");
      }
      await join(page, "Dr Who");
    });

    await suite.test("nothing that is typed is cut or dropped unseen", async (t) => {
      const page = await openTab(t);
      const complaint = (field) => page.locator(field).evaluate((input) => input.validationMessage);
      await submit(page, "#name", "  ");
      assert.equal(await complaint("#name"), "Type a name.");
      const name = "🌊".repeat(32);
      await join(page, name);
      await submit(page, "#text", "ж".repeat(2049));
      assert.match(await complaint("#text"), /at most 4096 bytes, and this has 2 more/);
      assert.equal(await page.inputValue("#text"), "ж".repeat(2049));
      await submit(page, "#text", "ж".repeat(2048));
      await sees(page, "#log", `${name}: ${"ж".repeat(2048)}`);
    });

    await suite.test("after Back, the slider and its number agree", async (t) => {
      const page = await openTab(t, 30);
      await page.goto(`${demo.url}demo/page/icon.svg`);
      await goBack(page);
      await echoPort(page);
      assert.equal(await page.textContent("#crowd-size"), await page.inputValue("#crowd"));
    });

    await suite.test("a download that fails is tried again", async (t) => {
      const page = await newPage(t, browser);
      await page.route("**/*.wasm", (route) => route.fulfill({ status: 503, body: "" }));
      await page.goto(demo.url);
      await sees(page, "#problem", /will try again/);
      await page.unroute("**/*.wasm");
      await echoPort(page);
      await join(page, "again");
      await bannerGoes(page);
    });

    await suite.test("the log follows through a resize, unless it was scrolled back", async (t) => {
      const page = await openTab(t);
      await join(page, "reader");
      const { terminal } = await joinFromTerminal(t, "writer");
      async function hear(text) {
        terminal.write(`${text}\n`);
        await sees(page, "#log", `writer: ${text}`);
      }
      terminal.write(`${"a line that wraps ".repeat(5)}\n`.repeat(60));
      for (const size of [PHONE, { width: 568, height: 320 }, { width: 1280, height: 720 }]) {
        await hear(`before ${size.width}`);
        await page.setViewportSize(size);
        await hear(`after ${size.width}`);
        assert.ok(await followsLog(page), `at ${size.width} px`);
      }
      await page.locator("#log").evaluate((log) => (log.scrollTop = 0));
      await hear("unseen");
      assert.ok(!(await followsLog(page)));
      await submit(page, "#text", "back");
      await sees(page, "#log", "reader: back");
      assert.ok(await followsLog(page));
    });

    await suite.test("the counters fit at every width", async (t) => {
      const page = await openTab(t, 1000);
      for (const width of [320, 390, 621, 700, 901, 1100, 1280]) {
        await page.setViewportSize({ width, height: 700 });
        await drawsFrames(page, 2);
        const spilled = await page.evaluate(() => {
          document.querySelector("#switches").textContent = "888,888";
          return [...document.querySelectorAll("html, section, .figures *, #named li")]
            .filter((element) => element.scrollWidth > element.clientWidth)
            .map((element) => element.textContent);
        });
        assert.deepEqual(spilled, [], `at ${width} px`);
      }
    });

    await suite.test("while the demo is paused the page says so, and loses no line", async (t) => {
      const page = await openTab(t);
      await join(page, "patient");
      demo.signal("SIGSTOP");
      try {
        await submit(page, "#text", "anybody?");
        await sees(page, "#problem", /“anybody\?” is still on its way.*The demo is not answering/s);
      } finally {
        demo.signal("SIGCONT");
      }
      await sees(page, "#log", "patient: anybody?");
      await bannerGoes(page);
    });

    for (const crowd of [200, 0]) {
      await suite.test(`it outlives a restart of the demo at ${crowd} connections`, async (t) => {
        const page = await openTab(t, crowd);
        await page.setViewportSize(PHONE);
        await join(page, "eve");
        await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
        // The servers share the demo's pipes, so it has ended only once they have.
        if (crowd === 0) demo.kill();
        else demo.signal("SIGINT");
        await demo.ended;

        await sees(page, "#problem", new RegExp(`^The demo has stopped.* --port ${demo.port} `));
        assert.ok(await isOnScreen(page, "#problem"));
        await sees(page, "#log", /^\* you are out of the room/);
        await sees(page, "#fibers", "0");
        const commands = () => page.locator(".commands code").allTextContents();
        assert.deepEqual(await commands(), ["not running", "not running"]);
        // The page looks once a second, so these outlast a passing notice.
        for (let look = 0; look < 6; look++) await page.waitForEvent("requestfailed");
        assert.match(await page.locator("#problem").innerText(), /^The demo has stopped[^\n]*$/);

        demo = await launchDemo(suite, demo.port);
        await bannerGoes(page);
        await sees(page, "#fibers", String(crowd + 4));
        await sees(page, "#connections", String(crowd));
        assert.equal(String(await exchange(t, await echoPort(page), "back")), "back");
        assert.equal((await commands())[0], `nc 127.0.0.1 ${demo.chatPort}`);
        await page.locator("#say").waitFor();
        const { next } = await joinFromTerminal(t, "witness");
        await submit(page, "#text", "still here");
        assert.equal(await next(), "eve: still here");
      });
    }

    await suite.test("a page that loads while the demo starts waits for it", async (t) => {
      const page = await newPage(t, browser);
      await page.route("**/addresses.json", (route) => route.fulfill({ body: "null" }));
      await page.goto(demo.url);
      await sees(page, "#problem", /^The demo is starting/);
      await submit(page, "#name", "early");
      await page.unroute("**/addresses.json");
      await sees(page, "#log", "* early joined");
      await bannerGoes(page);
    });
  });
}
