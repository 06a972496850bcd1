// The demo, and its page in a real browser.
/* global requestAnimationFrame, history */
import { launchChromium } from "../support/chromium.js";
import { launchFirefox } from "../support/firefox.js";
import { launch } from "../support/programs.js";

export const BROWSERS = { Chromium: launchChromium, Firefox: launchFirefox };

const PATIENCE_MS = 120_000;

export function launchDemo(t, port = 0) {
  // A group of its own takes signals as it would from a terminal.
  const options = { killSignal: "SIGTERM", detached: true };
  const demo = launch(t, "./dev", ["demo", "web", "--port", String(port)], options);
  const announced = demo.waitFor(/Open +(\S+)\nJoin in +nc \S+ (\d+)\n/);
  return announced.then(([, url, chatPort]) => ({
    url,
    port: Number(new URL(url).port),
    chatPort: Number(chatPort),
    ended: demo.ended,
    kill: () => demo.child.kill("SIGKILL"),
    signal: (name) => process.kill(-demo.child.pid, name),
  }));
}

/** A page that closes with the test. Its errors and warnings go to `complaints`. */
export async function newPage(t, browser, complaints = []) {
  const page = await browser.newPage();
  t.after(() => page.close());
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => {
    if (["error", "warning"].includes(message.type())) complaints.push(message.text());
  });
  return page;
}

export const portIn = (text) => Number(text.match(/\d+$/)[0]);

/** Waits until the page's echo server listens, and gives its port. */
export async function echoPort(page) {
  return portIn(await page.locator("#echo-command", { hasText: "nc " }).textContent());
}

/** Waits for an element that has exactly this text, or text that matches. */
export const sees = (page, selector, text) =>
  page.locator(selector).getByText(text, { exact: true }).first().waitFor();

export async function submit(page, field, text) {
  await page.fill(field, text);
  await page.press(field, "Enter");
}

export const drawsFrames = (page, count = 30) =>
  page.evaluate(async (count) => {
    for (let frame = 0; frame < count; frame++) await new Promise(requestAnimationFrame);
  }, count);

/** As the page's own script would. The navigation may end that script before the call has returned. */
export const goBack = (page) =>
  page
    .evaluate(() => history.back())
    .catch((error) => {
      if (!error.message.includes("Execution context was destroyed")) throw error;
    });
