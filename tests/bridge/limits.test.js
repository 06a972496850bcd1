import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { echoServer, setUp, tcpClient } from "./support/fixtures.js";
import { Program } from "./support/program.js";

test("one client holds 2,000 streams by default", async (t) => {
  const { program, client } = await setUp(t);
  const { port } = await echoServer(t);
  const handles = [];
  // In waves, since a kernel may cap the echo server's backlog at 128.
  while (handles.length < 2000) {
    handles.push(...(await Promise.all(Array.from({ length: 100 }, () => program.dial(port)))));
  }
  for (const handle of handles) {
    client.write(handle, Buffer.from(`${handle}`));
    client.shutdown(handle);
  }
  for (const handle of handles) assert.equal(`${await program.readToEnd(handle, 16)}`, `${handle}`);
});

test("the stream limit names its flag, covers accepts, and frees up on close", async (t) => {
  const { program, client } = await setUp(t, { maxStreams: 1 });
  const echo = await echoServer(t);
  const { listener, port } = await program.listen();
  await assert.rejects(program.dial(echo.port), { code: "EMFILE", message: /--max-streams/ });
  const [error] = await once(tcpClient(t, port).resume(), "error");
  assert.equal(error.code, "ECONNRESET");
  client.close(listener);
  assert.equal(await program.exchange(echo.port, "room"), "room");
});

test("the client limit names its flag, and frees up when a client leaves", async (t) => {
  const { bridge, program, client } = await setUp(t, { maxClients: 1 });
  const { port } = await echoServer(t);
  await program.roundTrip();
  const second = new Program(bridge.url);
  await assert.rejects(second.dial(port), { code: "EMFILE", message: /--max-clients/ });

  await client.disconnect();
  let reply;
  do reply = await second.exchange(port, "room").catch((error) => error.code);
  while (reply === "EMFILE"); // until the bridge has seen the first one go
  assert.equal(reply, "room");
});
