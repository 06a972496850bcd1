import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { WebSocket } from "ws";
import { ByteQueue } from "../../web/bridge/protocol/byte-queue.js";
import {
  INITIAL_WINDOW_BYTES,
  MAX_MESSAGE_BYTES,
  MAX_WINDOW_BYTES,
} from "../../web/bridge/protocol/constants.js";
import { DEFAULT_POOL_BYTES, ReceiveWindow } from "../../web/bridge/protocol/flow-control.js";
import { MAX_UNSENT_BYTES } from "../../web/bridge/src/limits.js";
import { WOULD_BLOCK } from "../../web/host/bridge-client.js";
import {
  connectedPair,
  echoServer,
  LOOPBACK,
  MIB,
  rawClient,
  setUp,
  tcpServer,
} from "./support/fixtures.js";
import { check } from "./support/program.js";

/** More than the windows and the kernel's socket buffers hold together. */
const flood = randomBytes(64 * MIB);

/** Writes until several round trips bring no credit, and returns the count. */
async function writeUntilBlocked(program, handle) {
  let sent = 0;
  for (let idleTrips = 0; idleTrips < 20 && sent < flood.length;) {
    const result = program.client.write(handle, flood.subarray(sent));
    idleTrips = result === WOULD_BLOCK ? idleTrips + 1 : 0;
    if (result === WOULD_BLOCK) await program.roundTrip();
    else sent += check(result);
  }
  return sent;
}

test("a program that does not read holds one window, and stalls no other stream", async (t) => {
  const { program, client, handle, peer } = await connectedPair(t);
  peer.end(flood);
  await program.read(handle);
  assert.equal(await program.exchange((await echoServer(t)).port, "alive"), "alive");

  const taken = 1 + client.read(handle, new Uint8Array(flood.length));
  assert.ok(taken <= INITIAL_WINDOW_BYTES, `the page held ${taken} bytes`);
  assert.ok(peer.writableLength > 0, "the sender is blocked");
  assert.ok((await program.readToEnd(handle)).equals(flood.subarray(taken)));
});

test("a peer that does not read blocks the writer, and stalls no other stream", async (t) => {
  const { program, client, handle, peer } = await connectedPair(t);
  const sent = await writeUntilBlocked(program, handle);
  assert.ok(sent < flood.length, "the sender is blocked");
  assert.equal(await program.exchange((await echoServer(t)).port, "alive"), "alive");

  const closed = client.close(handle);
  assert.ok((await buffer(peer)).equals(flood.subarray(0, sent)));
  await closed;
});

test("a closed stream that cannot drain is given up", async (t) => {
  const { program, client, handle } = await connectedPair(t, { drainSeconds: 0.05, maxStreams: 1 });
  await writeUntilBlocked(program, handle);
  client.close(handle);
  await client.drained();
  assert.equal(await program.exchange((await echoServer(t)).port, "freed"), "freed");
});

test("a client that grants credit and does not read cannot fill the bridge", async (t) => {
  const { bridge, program } = await setUp(t);
  const streams = 8;
  const source = await tcpServer(t);
  const raw = await rawClient(t, bridge.url);
  for (let id = 1; id < 2 * streams; id += 2) {
    raw.send(id, { type: "dial", host: LOOPBACK, port: source.port });
    await raw.next("connected");
    raw.send(id, { type: "credit", amount: MAX_WINDOW_BYTES - INITIAL_WINDOW_BYTES });
    await source.next();
  }

  let mostUnsent = 0;
  const { send } = WebSocket.prototype;
  const congested = new Promise((resolve) => {
    t.mock.method(WebSocket.prototype, "send", function (message) {
      send.call(this, message);
      mostUnsent = Math.max(mostUnsent, this.bufferedAmount);
      if (mostUnsent > MAX_UNSENT_BYTES) resolve();
    });
  });
  raw.webSocket.pause();
  for (const socket of source.sockets) socket.end(flood.subarray(0, MAX_WINDOW_BYTES));
  await congested;
  assert.equal(await program.exchange((await echoServer(t)).port, "alive"), "alive");

  const received = new Map();
  raw.webSocket.on("frame:data", ({ bytes }, id) => {
    const offset = received.get(id) ?? 0;
    assert.ok(flood.subarray(offset, offset + bytes.length).equals(bytes));
    received.set(id, offset + bytes.length);
  });
  let ended = 0;
  raw.webSocket.on("frame:end", () => ++ended === streams && raw.webSocket.emit("all ended"));
  raw.webSocket.resume();
  await once(raw.webSocket, "all ended");
  assert.deepEqual([...received.values()], Array(streams).fill(MAX_WINDOW_BYTES));
  assert.ok(mostUnsent <= MAX_UNSENT_BYTES + 3 * MAX_MESSAGE_BYTES, `${mostUnsent} bytes unsent`);
});

/** Passes 32 MiB through a window in frames of up to `frameBytes`, and returns it. */
function exercise(pool, frameBytes) {
  let credit = INITIAL_WINDOW_BYTES;
  const window = new ReceiveWindow(pool, (amount) => (credit += amount));
  for (let sent = 0, count; sent < 32 * MIB; sent += count) {
    count = Math.min(credit, frameBytes);
    credit -= count;
    window.push(flood.subarray(0, count));
    window.consume(count);
  }
  return window;
}

test("windows grow for bulk data only, within their cap and the pool", () => {
  const pool = { freeBytes: DEFAULT_POOL_BYTES };
  exercise(pool, 1024);
  assert.equal(pool.freeBytes, DEFAULT_POOL_BYTES);
  const windows = [exercise(pool, MAX_WINDOW_BYTES)];
  assert.equal(DEFAULT_POOL_BYTES - pool.freeBytes, MAX_WINDOW_BYTES - INITIAL_WINDOW_BYTES);
  while (windows.length < 16) windows.push(exercise(pool, MAX_WINDOW_BYTES));
  assert.ok(pool.freeBytes > 0, "some is left for later streams");
  for (const window of windows) window.release();
  assert.equal(pool.freeBytes, DEFAULT_POOL_BYTES);
});

test("a queue keeps its bytes in order while it wraps and grows", () => {
  const queue = new ByteQueue();
  queue.push(Uint8Array.of(1, 2, 3, 4));
  queue.drop(2);
  queue.push(Uint8Array.of(5, 6));
  assert.deepEqual([...queue.peek()], [3, 4]);
  queue.push(Uint8Array.of(7));
  assert.deepEqual([...queue.peek()], [3, 4, 5, 6, 7]);
});

test("a queue keeps a message alive only for a payload that fills it", () => {
  const message = new Uint8Array(MAX_MESSAGE_BYTES);
  const queue = new ByteQueue();
  queue.push(message.subarray(8));
  queue.push(message.subarray(0, MAX_MESSAGE_BYTES / 2));
  assert.ok(queue.peek().buffer === message.buffer);
  queue.drop(queue.peek().length);
  assert.ok(queue.peek().buffer !== message.buffer);
});

test("the small writes of one turn share a message", async (t) => {
  const { client, handle, peer } = await connectedPair(t);
  const send = t.mock.method(WebSocket.prototype, "send");
  for (let byte = 0; byte < 100; byte++) client.write(handle, Uint8Array.of(byte));
  client.shutdown(handle);
  assert.deepEqual([...(await buffer(peer))], [...Array(100).keys()]);
  assert.equal(send.mock.calls.filter((call) => call.this.url).length, 1);
});
