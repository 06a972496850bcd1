import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";

import { exchange, lineReader, open } from "./support/clients.js";
import { checkEchoAfterResets } from "./support/echo.js";
import { canDial, freePort, runToEnd, serve } from "./support/programs.js";

test("echo returns bulk whole, and outlives clients that reset", async (t) => {
  const { port } = await serve(t, "echo");
  await checkEchoAfterResets(t, port);
});

test("line_echo takes lines however they end, and refuses an endless one", async (t) => {
  const { port } = await serve(t, "line_echo");
  assert.equal(String(await exchange(t, port, "one\r\n\ntwo\nlast")), "one\n\ntwo\nlast\n");
  for (const length of [65537, 8 << 20]) {
    assert.match(String(await exchange(t, port, "x".repeat(length))), /longer than 65536 bytes/);
  }
});

async function join(t, port, name) {
  const socket = await open(t, port);
  const next = lineReader(socket);
  assert.equal(await next(), "* what is your name?");
  socket.write(`\r\n${name}\r\n`);
  assert.equal(await next(), `* ${name} joined`);
  return { socket, next };
}

test("chat tells everybody who comes, speaks and leaves", async (t) => {
  const { port } = await serve(t, "chat");
  const ada = await join(t, port, "ada");
  const bob = await join(t, port, "bob");
  assert.equal(await ada.next(), "* bob joined");
  bob.socket.end("  \r\nhi \x1b[2Jthere\r\n");
  assert.equal(await bob.next(), "bob: hi [2Jthere");
  assert.equal(await ada.next(), "bob: hi [2Jthere");
  assert.equal(await ada.next(), "* bob left");
});

test("chat takes only names that tell speakers apart", async (t) => {
  const { port } = await serve(t, "chat");
  await join(t, port, "ж".repeat(32));
  await join(t, port, "Ada");
  for (const [name, refusal] of [
    ["n".repeat(33), "a name has at most 32 characters"],
    ["* Bob", "a name cannot have * or : in it"],
    ["Dr: Who", "a name cannot have * or : in it"],
    [" aDA\t", "somebody here has that name"],
  ]) {
    const answer = String(await exchange(t, port, `${name}\nhello\n`));
    assert.equal(answer, `* what is your name?\n* ${refusal}\n`);
  }
});

test("chat tells a client that its line is too long, however much more it sends", async (t) => {
  const { port } = await serve(t, "chat");
  for (const start of ["", "ada\n"]) {
    for (const length of [20_000, 8 << 20]) {
      const answer = String(await exchange(t, port, `${start}${"x".repeat(length)}\n`));
      assert.match(answer, /\n\* a line has at most 4096 bytes\n$/);
    }
  }
});

test("chat keeps a member whose line is too long, and drops what turns a line around", async (t) => {
  const { port } = await serve(t, "chat");
  const sent = `ada\n${"x".repeat(4097)}\nstill\u202e here\n`;
  const answer = String(await exchange(t, port, sent));
  assert.match(answer, /joined\n\* a line has at most 4096 bytes\nada: still here\n$/);
});

test("chat drops a member who does not read, and holds up nobody", async (t) => {
  const { port } = await serve(t, "chat");
  const ada = await join(t, port, "ada");
  const sleeper = await open(t, port);
  sleeper.on("error", () => {}).write("sleeper\n");
  assert.equal(await ada.next(), "* sleeper joined");

  const filler = "x".repeat(4000);
  let sleeperLeft = false;
  for (let batch = 0; !sleeperLeft; batch++) {
    assert.ok(batch < 500, "the sleeper is still there after 200 MB");
    const lines = Array.from({ length: 100 }, (_, index) => `${batch}.${index} ${filler}`);
    ada.socket.write(lines.join("\n") + "\n");
    for (const line of lines) {
      let heard = await ada.next();
      if (heard === "* sleeper left") [sleeperLeft, heard] = [true, await ada.next()];
      assert.equal(heard, `ada: ${line}`);
    }
  }
});

test("proxy passes on bulk and half-closes, or says that the target cannot dial", async (t) => {
  // It answers only after the end of the request.
  const origin = createServer({ allowHalfOpen: true }, (socket) => {
    const pieces = [];
    socket.on("data", (piece) => pieces.push(piece));
    socket.on("end", () => socket.end(Buffer.concat(pieces).reverse()));
  });
  await once(origin.listen(0, "127.0.0.1"), "listening");
  t.after(() => origin.close());
  const to = ["--to", `localhost:${origin.address().port}`];
  if (!canDial) {
    const { output } = await runToEnd(t, "proxy", [...to, "--listen", "127.0.0.1:0"]);
    assert.match(output, /no support here for dialling; these targets have it: .*wasip2/);
    return;
  }
  const proxy = await serve(t, "proxy", to);
  const bytes = randomBytes(3 << 20);
  assert.ok(bytes.equals((await exchange(t, proxy.port, bytes)).reverse()));

  const closed = `127.0.0.1:${await freePort()}`;
  const misdirected = await serve(t, "proxy", ["--to", closed]);
  assert.equal((await buffer(await open(t, misdirected.port))).length, 0);
  await misdirected.waitFor(new RegExp(`dial ${closed}: .*refused`));
});

test("micro prints its three figures", async (t) => {
  const { output } = await runToEnd(t, "micro");
  assert.match(output, /^yield=\d+ spawn_join=\d+ channel_round_trip=\d+ $/m);
});

test("find_the_bug finds the planted bug and replays it", async (t) => {
  const { output } = await runToEnd(t, "find_the_bug");
  assert.match(
    output,
    /^seed \d+ fails: (bob was told the balance of ada)\n(\d+ .*\n)+the replay fails: \1\n$/m,
  );
});

test("every example has --help, and refuses what it does not know", async (t) => {
  for (const name of ["chat", "echo", "line_echo", "micro", "proxy"]) {
    const { status, output } = await runToEnd(t, name, ["--help"]);
    assert.equal(status, 0);
    assert.match(output, new RegExp(`^${name}: `, "m"));
  }
  const { status, output } = await runToEnd(t, "micro", ["--fast"]);
  assert.notEqual(status, 0);
  assert.match(output, /unknown argument --fast; try --help/);
});

test("a server that cannot listen says why", async (t) => {
  const first = await serve(t, "echo");
  const taken = await runToEnd(t, "echo", ["--listen", `127.0.0.1:${first.port}`]);
  assert.notEqual(taken.status, 0);
  assert.match(taken.output, /already in use/i);
  const malformed = await runToEnd(t, "echo", ["--listen", "127.0.0.1"]);
  assert.equal(malformed.status, 1);
  assert.match(malformed.output, /listen 127.0.0.1: the port is missing/);
});
