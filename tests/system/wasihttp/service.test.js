// Services under `wasmtime serve`.
import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import { checkEcho, peakMebibytes, run, serveWithNode } from "../protocols/support.js";
import { binary, freePort, launch, root, scratchDirectory, serve } from "../support/programs.js";

async function ask(port, path, { body, trailers, ...options } = {}) {
  const sent = request({
    host: "127.0.0.1",
    port,
    path,
    agent: false,
    method: body ? "POST" : "GET",
    ...options,
  });
  if (trailers) {
    sent.write(body);
    sent.addTrailers(trailers);
  }
  sent.end(trailers ? undefined : body);
  const [reply] = await once(sent, "response");
  const content = await text(reply);
  return {
    status: reply.statusCode,
    headers: reply.headers,
    text: content,
    trailers: reply.trailers,
  };
}

test("http_server answers, and says what it cannot do", async (t) => {
  const { port } = await serve(t, "http_server");
  assert.equal((await ask(port, "/hello")).text, "Hello, World!");
  assert.equal((await ask(port, "/hello", { method: "HEAD" })).headers["content-length"], "13");
  assert.equal((await ask(port, "/echo", { body: "posted" })).text, "posted");
  assert.equal((await ask(port, "/absent")).status, 404);
  const upgrade = await ask(port, "/ws", {
    headers: { Connection: "Upgrade", Upgrade: "websocket" },
  });
  assert.equal(upgrade.status, 501);
  assert.match(upgrade.text, /cannot switch protocols/);
  for (let count = 0; count < 300; count++) assert.equal((await ask(port, "/hello")).status, 200); // Past an instance's life.
});

test("a body of 1 GiB streams both ways in flat memory", async (t) => {
  const server = await serve(t, "http_server");
  await checkEcho(server.port, 16);
  const before = peakMebibytes(server);
  await checkEcho(server.port, 1024);
  assert.ok(peakMebibytes(server) - before < 64, `from ${before} to ${peakMebibytes(server)} MiB`);
});

test("500 requests overlap", async (t) => {
  const waiting = [];
  const upstream = await serveWithNode(t, (_, response) => {
    if (waiting.push(response) === 500) for (const each of waiting) each.end("together");
  });
  const proxy = await serve(t, "reverse_proxy", ["--to", upstream.url]);
  const replies = await Promise.all(Array.from({ length: 500 }, () => ask(proxy.port, "/")));
  for (const reply of replies) assert.equal(reply.text, "together");
  assert.doesNotMatch(proxy.output, /worker failed/);
});

test("handlers", async (t) => {
  const server = await serve(t, "service_scenarios");
  const { port } = server;

  await t.test("of many requests share an instance, with busy ones too", async () => {
    const paths = Array.from({ length: 500 }, (_, index) => (index % 100 ? "/wait" : "/compute"));
    const replies = await Promise.all(paths.map((path) => ask(port, path)));
    for (const reply of replies) assert.equal(reply.status, 200);
    assert.ok(replies.some((reply) => Number(reply.text) > 1));
  });

  await t.test("that throw give one 500, and harm no neighbour", async () => {
    const replies = await Promise.all(["/wait", "/throw", "/wait"].map((path) => ask(port, path)));
    assert.deepEqual(
      replies.map(({ status }) => status),
      [200, 500, 200],
    );
    await server.waitFor(/GET \/throw.*thrown on purpose/);
  });

  await t.test("get and give trailers", async () => {
    const headers = { TE: "trailers", Trailer: "Sum" };
    const reply = await ask(port, "/copy", { body: "abc", trailers: { Sum: "6" }, headers });
    assert.deepEqual([reply.text, { ...reply.trailers }], ["abc", { sum: "6" }]);
  });

  await t.test("that fail midway leave no whole response", async () => {
    await assert.rejects(ask(port, "/fail-midway"), /aborted|socket hang up/);
  });

  await t.test("are cancelled when their client leaves", async () => {
    const sent = request({ host: "127.0.0.1", port, path: "/tick", agent: false }).end();
    await once(sent, "response");
    sent.destroy();
    await server.waitFor(/the ticker was cancelled/);
  });

  await t.test("learn what the host cannot do", async () => {
    assert.match(
      (await ask(port, "/impossible")).text,
      /dialling.*\n.*one listener.*\n.*files.*\n.*cannot switch protocols/,
    );
    assert.equal((await ask(port, "/switch")).status, 501);
  });

  await t.test("send requests through the host", async (t) => {
    const { url } = await serveWithNode(t, ({ url }, response) => {
      if (url === "/moved") response.writeHead(302, { Location: "/packed" }).end();
      if (url === "/packed")
        response.writeHead(200, { "Content-Encoding": "gzip" }).end(gzipSync("unpacked"));
      if (url === "/stalls") response.write("some");
      if (url === "/cut")
        response.writeHead(200, { "Content-Length": 9 }).write("some", () => response.destroy());
    });
    const fetched = async (address) => (await ask(port, "/fetch", { body: address })).text;
    assert.equal(await fetched(`${url}/moved`), "unpacked");
    assert.match(await fetched(`${url}/never`), /timed out/);
    assert.match(await fetched(`${url}/stalls`), /timed out/);
    assert.match(await fetched(`${url}/cut`), /cut short|reset|unexpected end/);
    assert.match(await fetched(`http://127.0.0.1:${await freePort()}/`), /refused/);
    assert.match(await fetched(url.replace("http:", "https:")), /TLS/);
  });
});

test("the reverse proxy reaches an upstream", async (t) => {
  const upstream = await serveWithNode(t, (received, response) => {
    if (received.url === "/echo") return received.pipe(response);
    response
      .writeHead(201, {
        Seen: `${received.method} ${received.url} ${received.headers["transfer-encoding"]}`,
      })
      .end("made");
  });
  const { port } = await serve(t, "reverse_proxy", ["--to", upstream.url]);
  const reply = await ask(port, "/a%20b?c=d");
  assert.deepEqual(
    [reply.status, reply.headers.seen, reply.text],
    [201, "GET /a%20b?c=d undefined", "made"],
  );
  await checkEcho(port, 64);

  const astray = await serve(t, "reverse_proxy", ["--to", `http://127.0.0.1:${await freePort()}`]);
  assert.equal((await ask(astray.port, "/")).status, 502);
  // The host may fail a request at once, while the fiber that waits for its answer is parked already.
  for (let round = 0; round < 100; round++) {
    const posts = Array.from({ length: 20 }, () => ask(astray.port, "/", { body: "x" }));
    for (const { status } of await Promise.all(posts)) assert.equal(status, 502);
  }
});

test("set-arguments gives a component its command line, and variables that the host may overrule", async (t) => {
  const copy = join(scratchDirectory(t), "copy.wasm");
  const tool = join(root, "wasm/set-arguments.mjs");
  const set = (...words) => run("node", [tool, binary("service_scenarios.wasm"), copy, ...words]);
  await assert.rejects(set("--", "x".repeat(9000)), /may take \d+ bytes/);
  await set("--env", "GREETING=hé there", "--", "--flag", ".two words");
  for (const [greeting, ...flags] of [
    ["hé there"],
    ["from=the hőst", "--env", "GREETING=from=the hőst"],
  ]) {
    const host = launch(t, process.env.WASMTIME, [
      "serve",
      ...flags,
      "--addr",
      "127.0.0.1:0",
      copy,
    ]);
    const [, port] = await host.waitFor(/127\.0\.0\.1:(\d+)/);
    assert.equal((await ask(port, "/settings")).text, `.two words ${greeting}`);
  }
});

test("a service imports what the service world offers, and the environment unless it declines", async () => {
  const offered = [
    ...["types", "stdin", "stdout", "stderr"].map((name) => `cli/${name}`),
    ...["types", "monotonic-clock", "system-clock"].map((name) => `clocks/${name}`),
    ...["random", "insecure", "insecure-seed"].map((name) => `random/${name}`),
    ...["types", "client"].map((name) => `http/${name}`),
  ].map((name) => `import wasi:${name}@0.3.0`);
  const environment = ["import wasi:cli/environment@0.3.0"];
  for (const [name, more] of Object.entries({
    http_server: environment,
    reverse_proxy: environment,
    plain_service: [],
  })) {
    const { stdout } = await run("jco", ["wit", binary(`${name}.wasm`)]);
    const items = stdout.match(/^ *(im|ex)port [^;]+/gm).map((item) => item.trim());
    assert.deepEqual(
      items.filter((item) => !offered.includes(item)),
      [...more, "export wasi:http/handler@0.3.0"],
    );
  }
});

// Its `main` starts with the first request, and answers none.
test("the protocol suite's tests that need no socket", async (t) => {
  const leftOut = [
    "*.ACutBodyNeverLooksWholeToHttp10",
    "HttpExchange.AClientThatLeaves*",
    "*.RefusesConnectionsPastItsLimit*",
  ];
  const server = await serve(t, "protocol_suite", [
    "--gtest_brief=1",
    "--seeds",
    "2",
    `--gtest_filter=-${leftOut.join(":")}`,
  ]);
  ask(server.port, "/").catch(() => {});
  const [, count] = await server.waitFor(
    /\[ {2}PASSED {2}\] (\d+) tests[^]*(main has returned|FAILED TEST)|wasm trap/,
  );
  assert.doesNotMatch(server.output, /FAILED/);
  assert.ok(Number(count) > 100, server.output);
});
