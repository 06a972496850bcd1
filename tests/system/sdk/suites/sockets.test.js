// wasi-libc's tests of sockets, each built with polder-cc. That of getaddrinfo needs the internet, and is left out.
import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";

import { launch } from "../../support/programs.js";
import { compile, sample, succeed } from "../support.js";

const sources = join(process.env.POLDER_WASI_LIBC_DIR, "test/src");
const build = (t, name) => compile(t, ["-w", `-I${sample("libc")}`, join(sources, `${name}.c`)]);

const alone = `poll-connect poll-nonblocking-socket setsockopt sockets-eof-delayed sockets-fcntl sockets-nonblocking
  sockets-nonblocking-accept-multiple sockets-nonblocking-multiple sockets-nonblocking-shutdown sockets-nonblocking-udp
  sockets-nonblocking-udp-multiple sockets-nonblocking-udp-no-connection sockets-udp-connected`;

const leftOut = {
  "poll-nonblocking-socket": "it fails on Linux too, and here a bound socket already listens",
  "sockets-nonblocking": "it compares a string that has no end, and so needs a stack of zeros",
  "sockets-nonblocking-shutdown": "SIGPIPE ends it, as on Linux",
  "sockets-udp-connected": "it wants sendto to fail on a connected socket, which works on Linux",
};

const pairs = [
  ["server", "client"],
  ["server-udp-blocking", "client-udp-blocking"],
  ["multiple-server", "multiple-client", 10],
  ...["after-connect", "after-sending", "while-receiving", "while-sending"].map((when) => [
    "server-handle-hangups",
    `client-hangup-${when}`,
  ]),
  ...["before-recv", "before-send", "during-recv", "during-send"].map((when) => [
    `server-hangup-${when}`,
    "client-handle-hangups",
  ]),
];

describe("wasi-libc's sockets", { concurrency: 2 }, () => {
  for (const name of alone.split(/\s+/)) {
    test(name, { skip: leftOut[name], timeout: 60_000 }, async (t) => {
      await succeed(t, "polder-run", [await build(t, name)]);
    });
  }

  for (const [serverName, clientName, clients = 1] of pairs) {
    test(`${serverName} with ${clientName}`, { timeout: 60_000 }, async (t) => {
      const client = await build(t, `sockets-${clientName}`);
      const server = launch(t, "polder-run", [await build(t, `sockets-${serverName}`)]);
      const [, port] = await server.waitFor(/^(\d+)\n/);
      const connect = () => succeed(t, "polder-run", [client, port]);
      await Promise.all(Array.from({ length: clients }, connect));
      assert.equal((await server.ended).status, 0, server.output);
    });
  }
});
