// grpc++'s callers take turns at one epoll, so a cancel must fail none of its waits.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http2";
import { test } from "node:test";

import { runToEnd } from "../../support/programs.js";

test("grpc++ makes 1,000 calls at once, and outlasts their timeouts", async (t) => {
  const waiting = [];
  const server = createServer({ maxSessionMemory: 100 }).on("stream", (stream, headers) => {
    stream.on("error", () => {}).resume();
    if (headers[":path"] !== "/a/meet" || waiting.push(stream) < 1000) return;
    for (const each of waiting) {
      each.respond({ "content-type": "application/grpc" }, { waitForTrailers: true });
      each.on("wantTrailers", () => each.sendTrailers({ "grpc-status": "0" }));
      each.end("\0\0\0\0\x08together");
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const common = `--library grpc --count 1000 --to 127.0.0.1:${server.address().port}`;
  const call = async (flags, expected) => {
    const { status, output } = await runToEnd(t, "grpc_clients", `${common} ${flags}`.split(" "));
    assert.match(output, expected);
    assert.equal(status, 0);
    t.diagnostic(output);
  };
  await call("--command /a/meet", /^1000 x together\n0 descriptors/);
  await call(
    "--command /a/never --timeout 200",
    /^(\d+ x (Deadline Exceeded|cooperative call: timed out)\n)+0 descriptors/,
  );
});

test("polder::grpc takes protobuf's generated messages", async (t) => {
  assert.deepEqual(await runToEnd(t, "protobuf_messages", []), {
    status: 0,
    output: "5\na message cannot be parsed\n",
  });
});
