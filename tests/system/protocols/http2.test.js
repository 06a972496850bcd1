// HTTP/2 against curl, h2spec and Go, on every target.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { canDial, launch, root, runToEnd, serve } from "../support/programs.js";
import { curl, goPeer, makeCertificates, serveGoPeer, serveHttps } from "./support.js";

const dialling = { skip: !canDial && "this target cannot dial" };

test("curl and Go get HTTP/2 by ALPN, and by prior knowledge beside HTTP/1", async (t) => {
  const certificate = makeCertificates(t);
  const secure = await serveHttps(t, certificate, "localhost");
  const plain = await serve(t, "http_server");
  const hello = (url, ...flags) => curl("-w", " %{http_version}", ...flags, `${url}/hello`);
  const trust = ["--cacert", certificate("root.pem")];
  assert.equal(await hello(`https://localhost:${secure.port}`, ...trust), "Hello, World! 2");
  assert.equal(
    await hello(`http://127.0.0.1:${plain.port}`, "--http2-prior-knowledge"),
    "Hello, World! 2",
  );
  assert.equal(await hello(`http://127.0.0.1:${plain.port}`, "--http2"), "Hello, World! 1.1");

  const echo = `https://127.0.0.1:${secure.port}/echo`;
  const { output } = await launch(t, goPeer, ["client", echo, certificate("root.pem")]).ended;
  assert.equal(output, "HTTP/2.0 200 true\n");
});

test("fetch gets HTTP/2 from Go's server", dialling, async (t) => {
  const certificate = makeCertificates(t);
  const port = await serveGoPeer(
    t,
    "server",
    certificate("localhost.pem"),
    certificate("localhost.key"),
  );
  const { output } = await runToEnd(t, "fetch", [
    `https://localhost:${port}/`,
    "--ca",
    certificate("root.pem"),
  ]);
  assert.ok(output.endsWith(`${"x".repeat(300_000)}\nover HTTP/2.0\n`), output.slice(-200));
});

function nghttp2MinorVersion() {
  const source = process.env.POLDER_NGHTTP2_DIR;
  const file = source ? join(source, "configure.ac") : "/usr/include/nghttp2/nghttp2ver.h";
  return Number(readFileSync(file, "utf8").match(/(?:AC_INIT|NGHTTP2_VERSION ).*?1\.(\d+)/)[1]);
}

test("h2spec passes as far as it does on nghttp2's own server", async (t) => {
  const certificate = makeCertificates(t);
  const { port } = await serveHttps(t, certificate, "localhost");
  const flags = ["--tls", "--insecure", "--port", String(port), "--path", "/hello"];
  const { output } = await launch(t, join(root, "build/h2spec"), flags).ended;
  const failures = [...(output.split("Failures:")[1] ?? "").matchAll(/× \d+: (.*)/g)];
  assert.match(output, /\d{3} passed/);
  // nghttp2 takes that for a late frame of a stream that it has closed, and ignores it.
  const known = "Sends stream identifier that is numerically smaller than previous";
  // Later releases forget closed streams and priorities, and end the connection when a window overflows.
  const sinceThen =
    /^closed: Sends a (DATA|HEADERS) frame|PRIORITY frame|above 2\^31-1 on a stream/;
  const names = failures.map(([, name]) => name);
  const isLater = nghttp2MinorVersion() >= 67;
  assert.equal(names.filter((name) => sinceThen.test(name)).length, isLater ? 7 : 0, output);
  // These meet a closed stream too, if the answer has been quicker than their second frame.
  const racing =
    /^half closed \(remote\): Sends a (DATA|HEADERS)|DATA frame on the stream that is not/;
  assert.deepEqual(
    names.filter((name) => !(isLater && (sinceThen.test(name) || racing.test(name)))),
    [known],
    output.split("Failures:")[1],
  );
});
