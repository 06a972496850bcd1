// The programs of docs/recipes.md.
import assert from "node:assert/strict";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { binary, freePort, launch, runToEnd, start, until } from "../support/programs.js";

test("each line of the log has its request's id", async (t) => {
  const address = `127.0.0.1:${await freePort()}`;
  const server = start(t, "recipe_request_id", [address]);
  await server.waitFor(/\[-\] ready\n/);
  const replies = await Promise.all(
    Array.from({ length: 30 }, () => fetch(`http://${address}/report`)),
  );
  const ids = replies.map((reply) => reply.headers.get("x-request-id"));
  const lines = () => server.output.trim().split("\n").slice(1);
  await until(t, () => lines().length === 60);
  assert.deepEqual(
    new Set(lines()),
    new Set(ids.flatMap((id) => [`[${id}] in a child`, `[${id}] on a thread`])),
  );
});

for (const poller of ["", "epoll"]) {
  test(`restarts under load drop no client, with ${poller || "the default poller"}`, async (t) => {
    const script = join(import.meta.dirname, "supervisor.py");
    const supervisor = launch(t, "python3", [script, binary("recipe_restart")], {
      env: poller && { POLDER_POLLER: poller },
    });
    const [, port] = await supervisor.waitFor(/port (\d+)\n/);
    // A client may have been accepted, and have said nothing yet.
    const ask = async (lateness) => {
      const socket = connect(port, "127.0.0.1");
      setTimeout(() => socket.write("GET / HTTP/1.0\r\n\r\n"), lateness);
      return text(socket);
    };
    let answered = 0;
    const client = async () => {
      for (let round = 0; round < 200; ++round) {
        assert.match(await ask(round % 20 ? 0 : 50), /hello$/);
        if (++answered % 200 === 0 && answered < 3000) supervisor.child.stdin.write("restart\n");
      }
    };
    await Promise.all(Array.from({ length: 20 }, client));
    supervisor.child.stdin.end();
    assert.deepEqual(await supervisor.ended, { status: 0, output: `port ${port}\n` });
  });
}

test("a coroutine awaits a fiber, which waits for a coroutine", async (t) => {
  assert.deepEqual(await runToEnd(t, "recipe_asio", []), { status: 0, output: "42\n" });
});
