import assert from "node:assert/strict";
import { X509Certificate, createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { launchChromium } from "../../support/chromium.js";
import { makeCertificates, makeSite, serveHttps } from "../support.js";

test("Chromium loads a page, posts over HTTP/2, and opens a WebSocket beside that", async (t) => {
  const certificate = makeCertificates(t);
  const site = makeSite(t, {
    "index.html": `<!doctype html><body><script type="module" src="page.js"></script>`,
    "page.js": `
      const echo = await fetch("/echo", { method: "POST", body: "posted" }).then((reply) => reply.text());
      const socket = new WebSocket("wss://" + location.host + "/deflate");
      socket.onopen = () => socket.send("é".repeat(100000));
      socket.onmessage = ({ data }) => socket.close(4000, String(data.length));
      socket.onclose = ({ code, reason, wasClean }) => {
        document.body.innerHTML = "<output>" + [performance.getEntriesByType("navigation")[0].nextHopProtocol, echo, code, reason, wasClean, socket.extensions.split(";")[0]] + "</output>";
      };`,
  });
  const { port } = await serveHttps(t, certificate, "localhost", ["--root", site]);
  const { publicKey } = new X509Certificate(readFileSync(certificate("localhost.pem")));
  const pin = createHash("sha256").update(publicKey.export({ type: "spki", format: "der" }));
  const browser = await launchChromium([
    `--ignore-certificate-errors-spki-list=${pin.digest("base64")}`,
  ]);
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(`https://127.0.0.1:${port}/`);
  assert.equal(await page.textContent("output"), "h2,posted,4000,100000,true,permessage-deflate");
});
