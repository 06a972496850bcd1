// web/node/run.js, as a process.
import assert from "node:assert/strict";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { describe, test } from "node:test";

import { tcpServer } from "../../bridge/support/fixtures.js";
import { open } from "../support/clients.js";
import { binary, launch } from "../support/programs.js";

const RUN = "web/node/run.js";

// Each has to outlast the 10 s that `exited` waits, so they wait together.
describe("a peer that stalls past the program's end", { concurrency: true }, () => {
  async function echoToStalledPeer(t, ...flags) {
    const program = launch(t, process.execPath, [
      ...["--import", new URL("stall-writes.js", import.meta.url).href],
      ...[RUN, "--allow-listen=127.0.0.1:0", ...flags],
      ...[binary("page_scenarios.wasm"), "echo-while-busy"],
    ]);
    const [, port] = await program.waitFor(/listening on .*:(\d+)\n/);
    const peer = await open(t, Number(port));
    return { program, answer: text(peer.end("last words")) };
  }

  test("gets every byte once it reads again", async (t) => {
    const { program, answer } = await echoToStalledPeer(t, "--drain-seconds=600");
    await program.waitFor(/waiting for a peer to read/);
    program.child.kill("SIGUSR2");
    assert.equal(await answer, "last words");
    assert.equal((await program.ended).status, 0);
  });

  test("is reset if it never does, and the command says so", async (t) => {
    const { program, answer } = await echoToStalledPeer(t, "--drain-seconds=11");
    await assert.rejects(answer, { code: "ECONNRESET" });
    assert.match((await program.ended).output, /reset a closed stream: .*--drain-seconds/);
  });
});

for (const signal of ["SIGINT", "SIGTERM"]) {
  test(`${signal} ends a program that never waits, and resets its streams`, async (t) => {
    const server = await tcpServer(t);
    const address = `127.0.0.1:${server.port}`;
    const args = [RUN, "--allow-dial", address, binary("page_scenarios.wasm")];
    const program = launch(t, process.execPath, [...args, "send-and-spin", address]);
    const peer = await server.next();
    await once(peer, "data");
    peer.write("!");
    await program.waitFor(/spinning/);
    program.child.kill(signal);
    await assert.rejects(text(peer), { code: "ECONNRESET" });
    assert.equal((await program.ended).status, signal);
  });
}

test("standard input reaches the program, to its end", async (t) => {
  const server = await tcpServer(t, (socket) => socket.end("hello\n"));
  const address = `127.0.0.1:${server.port}`;
  const args = [RUN, "--allow-dial", address, binary("page_scenarios.wasm"), "dial-each"];
  const program = launch(t, process.execPath, args);
  program.child.stdin.write(`${address}\n`);
  await program.waitFor(/ended/);
  program.child.stdin.end(address);
  assert.deepEqual(await program.ended, { status: 0, output: "got hello\nended\n".repeat(2) });
});

test("a flag that the command lacks, or a bad value, is named", async (t) => {
  for (const flag of ["--bind", "--drain-seconds"]) {
    const args = [RUN, flag, "0", binary("echo.wasm")];
    const { status, output } = await launch(t, process.execPath, args).ended;
    assert.match(output, new RegExp(`^run.js: .*${flag}`));
    assert.equal(status, 2);
  }
});
