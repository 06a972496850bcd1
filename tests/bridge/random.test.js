import assert from "node:assert/strict";
import { test } from "node:test";
import { CloseCode } from "../../web/bridge/protocol/constants.js";
import { connectedPair, echoServer, LOOPBACK, rawClient } from "./support/fixtures.js";

const SEEDS = Number(process.env.POLDER_SEEDS ?? 200);

/** A function that gives numbers below its argument. */
function randomFrom(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return (bound) => ((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) >>> 8) % bound;
}

test("seeded random messages harm nobody but their sender", async (t) => {
  const bystander = await connectedPair(t);
  const server = await echoServer(t);
  for (let seed = 0; seed < SEEDS; seed++) {
    const random = randomFrom(seed);
    const bytes = (length) => Uint8Array.from({ length }, () => random(256));
    // Addresses are never random, so nothing is aimed at anything but this test's own server.
    const openers = [
      { type: "dial", host: LOOPBACK, port: server.port },
      { type: "listen", host: LOOPBACK, port: 0, backlog: 1 + random(3) },
      { type: "resolve", name: "localhost" },
    ];
    const others = [
      { type: "data", bytes: bytes(1 + random(20000)) },
      { type: "credit", amount: 1 + random(70000) },
      { type: "configure", noDelay: true, keepAliveSeconds: random(100) },
      ...["end", "close", "reset"].map((type) => ({ type })),
    ];

    const raw = await rawClient(t, bystander.bridge.url);
    let opened = 0;
    for (let step = 0; step < 12; step++) {
      if (opened === 0 || random(4) === 0)
        raw.send(2 * opened++ + 1, openers[random(2) && random(3)]);
      else
        raw.send(
          random(10) === 0 ? 1 + random(9) : 2 * random(opened) + 1,
          others[random(others.length)],
        );
      // A ping's round trip lets the bridge get on, so that frames meet streams in every state.
      if (random(2) === 0) {
        raw.webSocket.ping();
        await Promise.race([
          raw.closed,
          new Promise((resolve) => raw.webSocket.once("pong", resolve)),
        ]);
      }
    }
    raw.webSocket.send(Uint8Array.of(random(40), 0, 0, random(9), ...bytes(random(12))));
    raw.webSocket.send(Uint8Array.of(0xff)); // Ends it, if nothing has.
    assert.equal((await raw.closed).code, CloseCode.malformed, `seed ${seed}`);
    bystander.peer.write("x");
    assert.equal(await bystander.program.read(bystander.handle), 1, `seed ${seed}`);
  }
});
