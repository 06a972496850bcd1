// Many connections, slow clients and huge bodies.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync, readdirSync, truncateSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { open } from "../../support/clients.js";
import { serve, start } from "../../support/programs.js";
import { makeSite, run } from "../support.js";

const gibibyte = 2 ** 30;

function peakMebibytes({ child }) {
  return readFileSync(`/proc/${child.pid}/status`, "utf8").match(/VmHWM:\s+(\d+)/)[1] / 1024;
}

test("10,000 keep-alive connections under wrk see no errors", async (t) => {
  const server = await serve(t, "http_server");
  let mostOpen = 0;
  const counter = setInterval(() => {
    mostOpen = Math.max(mostOpen, readdirSync(`/proc/${server.child.pid}/fd`).length);
  }, 500);
  t.after(() => clearInterval(counter));
  const url = `http://127.0.0.1:${server.port}/hello`;
  const { stdout } = await run("wrk", ["-t1", "-c10000", "-d5", "--timeout", "30", url]);
  clearInterval(counter);
  assert.doesNotMatch(stdout, /Socket errors|Non-2xx/);
  assert.ok(mostOpen > 10_000, `only ${mostOpen} were open`);
  assert.ok(stdout.match(/(\d+) requests in/)[1] > 10_000, stdout);
  t.diagnostic(`peak memory: ${peakMebibytes(server).toFixed(0)} MiB`);
});

test("while 5,000 clients drip headers, others are served, and the drippers get 408", async (t) => {
  const { port } = await serve(t, "http_server");
  const dripping = new Set();
  const answers = [];
  while (answers.length < 5000) {
    for (const socket of await Promise.all(Array.from({ length: 250 }, () => open(t, port)))) {
      socket.write("GET /hello HTTP/1.1\r\nHost: a\r\nSlow: ");
      dripping.add(socket.once("readable", () => dripping.delete(socket)));
      answers.push(text(socket));
    }
  }
  const dripper = setInterval(() => dripping.forEach((socket) => socket.write("x")), 1000);
  t.after(() => clearInterval(dripper));

  for (let round = 0; round < 20; round++) {
    assert.equal(await (await fetch(`http://127.0.0.1:${port}/hello`)).text(), "Hello, World!");
  }
  assert.equal(dripping.size, 5000);
  const statuses = (await Promise.all(answers)).map((answer) => answer.slice(0, 12));
  assert.deepEqual([...new Set(statuses)], ["HTTP/1.1 408"]);
});

test("1 GiB goes up and comes down in flat memory", async (t) => {
  const site = makeSite(t, { "huge.bin": "" });
  truncateSync(join(site, "huge.bin"), gibibyte);
  const server = await serve(t, "http_server", ["--root", site]);

  const block = randomBytes(1 << 20);
  const twice = Buffer.concat([block, block]);
  const upload = request({ host: "127.0.0.1", port: server.port, path: "/echo", method: "POST" });
  Readable.from(Array(gibibyte / block.length).fill(block)).pipe(upload);
  let echoed = 0;
  for await (const piece of (await once(upload, "response"))[0]) {
    const offset = echoed % block.length;
    assert.ok(piece.equals(twice.subarray(offset, offset + piece.length)));
    echoed += piece.length;
  }
  assert.equal(echoed, gibibyte);

  const client = start(t, "fetch", [`http://127.0.0.1:${server.port}/huge.bin`]);
  let [fetched, clientPeak] = [0, 0];
  client.child.stdout.removeAllListeners("data").on("data", (zeros) => {
    fetched += zeros.length;
    // Near the end, but while the client still has more to write than its pipe holds.
    if (clientPeak === 0 && fetched > gibibyte * 0.99) clientPeak = peakMebibytes(client);
  });
  assert.equal((await client.ended).status, 0);
  assert.equal(fetched, gibibyte);
  const peaks = `peak MiB: server ${peakMebibytes(server).toFixed(0)}, client ${clientPeak.toFixed(0)}`;
  t.diagnostic(peaks);
  assert.ok(peakMebibytes(server) < 64 && clientPeak < 32, peaks);
});
