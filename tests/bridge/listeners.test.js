import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { WOULD_BLOCK } from "../../web/host/bridge-client.js";
import { LOOPBACK, MIB, setUp, tcpClient, tcpServer } from "./support/fixtures.js";
import { Program } from "./support/program.js";

/** Returns once the bridge has put one connection in the backlog and reset a second. */
async function overflow(t, port) {
  const waiting = tcpClient(t, port);
  await once(waiting, "connect");
  const [error] = await once(tcpClient(t, port).resume(), "error");
  assert.equal(error.code, "ECONNRESET");
  return waiting;
}

test("an outside client is served by the program, even after the listener closes", async (t) => {
  const { program, client } = await setUp(t);
  const { listener, port } = await program.listen();
  assert.equal(client.accept(listener), WOULD_BLOCK);
  const outsider = tcpClient(t, port).end("ping");
  const handle = await program.accept(listener);
  await client.close(listener);

  assert.deepEqual(client.localAddress(handle), { host: LOOPBACK, port });
  assert.deepEqual(client.peerAddress(handle), { host: LOOPBACK, port: outsider.localPort });
  await program.writeAll(handle, await program.readToEnd(handle));
  client.close(handle);
  assert.equal(await text(outsider), "ping");
});

test("a slow program gets all 10 MB from an outside client", async (t) => {
  const { program } = await setUp(t);
  const { listener, port } = await program.listen();
  const payload = randomBytes(10 * MIB);
  tcpClient(t, port).end(payload);
  assert.ok((await program.readToEnd(await program.accept(listener), 1000)).equals(payload));
});

test("a port in use has the system's error code", async (t) => {
  const { program } = await setUp(t);
  await assert.rejects(program.listen({ port: (await tcpServer(t)).port }), { code: "EADDRINUSE" });
});

test("a port can be listened on again without waiting for the close", async (t) => {
  const { program, client } = await setUp(t);
  const first = await program.listen();
  let { listener } = first;
  for (let round = 0; round < 200; round++) {
    client.close(listener);
    client.close(client.listen(LOOPBACK, first.port)); // closed before it was ever open
    const next = await program.listen({ port: first.port });
    assert.equal(next.port, first.port);
    ({ listener } = next);
  }
});

test("once a close is acknowledged, another client can have the port", async (t) => {
  const { bridge, program, client } = await setUp(t);
  const { listener, port } = await program.listen();
  await client.close(listener);
  assert.equal((await new Program(bridge.url).listen({ port })).port, port);
});

test("connections beyond the backlog are reset, and accepting makes room", async (t) => {
  const { program, client } = await setUp(t);
  const { listener, port } = await program.listen({ backlog: 1 });
  for (let round = 0; round < 2; round++) {
    const waiting = await overflow(t, port);
    assert.equal(client.peerAddress(await program.accept(listener)).port, waiting.localPort);
    await program.roundTrip();
  }
});

test("closing a listener resets the connections that were not accepted", async (t) => {
  const { program, client } = await setUp(t);
  const { listener, port } = await program.listen({ backlog: 1 });
  const waiting = await overflow(t, port);
  client.close(listener);
  const [error] = await once(waiting.resume(), "error");
  assert.equal(error.code, "ECONNRESET");
});
