import assert from "node:assert/strict";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { echoServer, LOOPBACK, MIB, rawClient, setUp, tcpServer } from "./support/fixtures.js";
import { BRIDGE_COMMAND, startBridgeProcess } from "./support/process.js";
import { Program } from "./support/program.js";

test("the WebSocket is not opened before it is needed", async (t) => {
  const WebSocket = t.mock.fn();
  await new Program("ws://unused.test", { WebSocket }).client.disconnect();
  assert.equal(WebSocket.mock.callCount(), 0);
});

test("a missing bridge gives a clear error, and a dial works once it is there", async (t) => {
  const { bridge, program } = await setUp(t);
  const { port } = await echoServer(t);
  await bridge.close();
  await assert.rejects(program.dial(port), {
    code: "ENETDOWN",
    message: /cannot reach the bridge at ws:.*is polder-bridge running\?/,
  });
  await setUp(t, { bind: bridge.address });
  assert.equal(await program.exchange(port, "back"), "back");
});

test("a bad URL and a silent server give errors too", async (t) => {
  await assert.rejects(new Program("not a URL").dial(1), { code: "ENETDOWN", message: /URL/ });
  const silent = await tcpServer(t);
  const program = new Program(`ws://${LOOPBACK}:${silent.port}`, { connectTimeoutMs: 10 });
  await assert.rejects(program.dial(1), { code: "ENETDOWN", message: /no answer/ });
});

test("a killed bridge fails every waiting call, and a later dial reconnects", async (t) => {
  const flags = [
    "--bind",
    `${LOOPBACK}:0`,
    "--allow-dial=localhost:*",
    "--allow-listen=localhost:0",
  ];
  const bridge = await startBridgeProcess(process.execPath, [BRIDGE_COMMAND, ...flags]);
  t.after(bridge.stop);
  const program = new Program(bridge.url);
  const handle = await program.dial((await tcpServer(t)).port);
  const { listener } = await program.listen();
  const lost = { code: "ENETDOWN", message: /lost the connection to the bridge/ };
  await Promise.all([
    assert.rejects(program.read(handle), lost),
    assert.rejects(program.writeAll(handle, new Uint8Array(64 * MIB)), lost),
    assert.rejects(program.accept(listener), lost),
    program.client.close(program.client.resolve("localhost")),
    bridge.stop(),
  ]);

  await setUp(t, { bind: { host: LOOPBACK, port: Number(new URL(bridge.url).port) } });
  assert.equal(await program.exchange((await echoServer(t)).port, "back"), "back");
  await assert.rejects(program.read(handle), lost);
  await program.client.disconnect();
});

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  test(`a bridge that ${signal} ends resets its streams`, async (t) => {
    const flags = [`--bind=${LOOPBACK}:0`, `--allow-dial=${LOOPBACK}:*`];
    const bridge = await startBridgeProcess(process.execPath, [BRIDGE_COMMAND, ...flags]);
    t.after(bridge.stop);
    const server = await tcpServer(t);
    await new Program(bridge.url).dial(server.port);
    const peer = await server.next();
    const ended = once(bridge.child, "exit");
    bridge.child.kill(signal);
    await assert.rejects(text(peer), { code: "ECONNRESET" });
    assert.deepEqual(await ended, [null, signal]);
  });
}

test("a client that vanishes has its bytes delivered and its port freed", async (t) => {
  const { bridge, program } = await setUp(t);
  const server = await tcpServer(t);
  const raw = await rawClient(t, bridge.url);
  raw.send(1, { type: "dial", host: LOOPBACK, port: server.port });
  await raw.next("connected");
  raw.send(1, { type: "data", bytes: Buffer.from("last words") });
  raw.send(3, { type: "listen", host: LOOPBACK, port: 0, backlog: 1 });
  const [{ local }] = await raw.next("listening");
  raw.webSocket.terminate();
  assert.equal(await text(await server.next()), "last words");
  assert.equal((await program.listen(local)).port, local.port);
});
