// A download through web/node/run.js, to a reader that cannot keep up.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";

import { binary, root } from "../../support/programs.js";

const RUN = "web/node/run.js";
const MIB = 2 ** 20;

// Node.js makes the descriptor non-blocking when `process.stdout` is first used.
const outputs = { blocking: [], "non-blocking": ["--import=data:text/javascript,process.stdout"] };

for (const [kind, nodeFlags] of Object.entries(outputs)) {
  test(`a slow reader of ${kind} output holds the program back, and ends it by leaving`, async (t) => {
    let sent = 0;
    function* body() {
      for (const block = Buffer.alloc(MIB); sent < 256 * MIB; sent += MIB) yield block;
    }
    const server = createServer((_request, response) =>
      Readable.from(body(), { objectMode: false }).pipe(response),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    t.after(() => server.close());

    const args = [RUN, binary("fetch.wasm"), `http://127.0.0.1:${server.address().port}/`];
    const child = spawn(process.execPath, [...nodeFlags, ...args], { cwd: root });
    t.after(() => child.kill("SIGKILL"));
    const ended = once(child, "exit");
    const complaints = text(child.stderr);
    for (let received = 0; received < 2 * MIB; await nextTurn()) {
      assert.equal(child.exitCode, null);
      received += child.stdout.read(8)?.length ?? 0;
    }
    // The bridge's window and the kernel's buffers hold less than this together.
    assert.ok(sent < 96 * MIB, `${sent / MIB} MiB were taken in while 2 were read`);
    child.stdout.destroy();
    assert.deepEqual(await ended, [141, null]);
    assert.equal(await complaints, "");
  });
}
