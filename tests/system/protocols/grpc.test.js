// gRPC against grpc-go and Node.js, on every target.
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:http2";
import { join } from "node:path";
import { test } from "node:test";

import { canDial, launch, root, runToEnd, serve, target } from "../support/programs.js";
import { openTab } from "../support/tab.js";
import { goPeer, serveGoPeer } from "./support.js";

const dialling = { skip: !canDial && "this target cannot dial" };

const grpcTranscript = `unary: true true
refused: Unimplemented ResourceExhausted
gzip: true ResourceExhausted
chat: one
chat: two
end: EOF
deadline: DeadlineExceeded
chat: three
cancel: Canceled true
`;

async function checkWithGrpcGo(t, port) {
  const { output } = await launch(t, goPeer, ["grpc-client", `127.0.0.1:${port}`]).ended;
  assert.equal(output, grpcTranscript);
}

test("grpc-go calls grpc_echo, which ends a call at its deadline", async (t) => {
  const { port } = await serve(t, "grpc_echo");
  await checkWithGrpcGo(t, port);

  // grpc-go would give up by itself.
  const session = connect(`http://127.0.0.1:${port}`);
  t.after(() => session.destroy());
  const call = session.request({
    ":method": "POST",
    ":path": "/echo.Echo/Chat",
    "content-type": "application/grpc",
    "grpc-timeout": "20m",
  });
  assert.equal((await once(call.resume(), "response"))[0]["grpc-status"], "4");
});

test("grpc-go calls grpc_echo through reverse_proxy", dialling, async (t) => {
  const back = await serve(t, "grpc_echo");
  const front = await serve(t, "reverse_proxy", ["--to", `http://127.0.0.1:${back.port}`]);
  await checkWithGrpcGo(t, front.port);
});

test("grpc_client calls grpc-go, on the web from a tab", dialling, async (t) => {
  const port = await serveGoPeer(t, "grpc-server");
  const run = target === "web" ? (await openTab(t)).runToEnd : runToEnd.bind(null, t);
  const { status, output } = await run("grpc_client", [
    "--to",
    `http://127.0.0.1:${port}`,
    "--text",
    "a b",
  ]);
  assert.equal(status, 0, output);
  assert.ok(output.endsWith("Say: A B\nChat: A\nChat: B\n"), output);
});

// All that grpc-go's client has, but for those that need a cloud's credentials.
const interopCases =
  `empty_unary large_unary client_streaming server_streaming ping_pong empty_stream
  timeout_on_sleeping_server cancel_after_begin cancel_after_first_response status_code_and_message
  special_status_message custom_metadata unimplemented_method unimplemented_service pick_first_unary
  rpc_soak channel_soak orca_per_rpc orca_oob`.split(/\s+/);

test("grpc-go's interoperability client passes against grpc_interop", async (t) => {
  const { port } = await serve(t, "grpc_interop");
  for (const name of interopCases) {
    const policy = { loadBalancingConfig: [{ test_backend_metrics_load_balancer: {} }] };
    const { status, output } = await launch(t, join(root, "build/interop-client"), [
      "-server_host=127.0.0.1",
      `-server_port=${port}`,
      `-test_case=${name}`,
      // Its soak cases would judge the machine's speed.
      "-soak_per_iteration_max_acceptable_latency_ms=60000",
      "-soak_overall_timeout_seconds=60",
      ...(name.startsWith("orca") ? [`-service_config_json=${JSON.stringify(policy)}`] : []),
    ]).ended;
    assert.equal(status, 0, `${name}: ${output}`);
  }
});

test(
  "grpc_interop's client passes against grpc-go's interoperability service",
  dialling,
  async (t) => {
    const port = await serveGoPeer(t, "interop-server");
    const { status, output } = await runToEnd(t, "grpc_interop", [
      "--to",
      `http://127.0.0.1:${port}`,
    ]);
    assert.equal(status, 0, output);
    assert.equal(output.match(/ passed$/gm).length, 20);
  },
);
