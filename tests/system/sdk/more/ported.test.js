// Redis, Mosquitto, libpq and cpp-httplib, as their own build systems made them, against their real peers.
import assert from "node:assert/strict";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { checkLocker } from "../../posix/libraries/locker.js";
import { startPostgres } from "../../posix/libraries/servers.js";
import { curl, makeCertificates } from "../../protocols/support.js";
import { freePort, launch, root, scratchDirectory, until } from "../../support/programs.js";
import { openTab } from "../../support/tab.js";
import { compile, ported, sample, startServer, succeed } from "../support.js";

const redisArguments = (port) => ["--bind", "127.0.0.1", "--port", String(port), "--save", ""];

async function checkRedis(t, port) {
  const ask = (...words) => launch(t, "redis-cli", ["-p", String(port), ...words]).ended;
  await until(t, async () => (await ask("PING")).output === "PONG\n");
  const popped = ask("BLPOP", "jobs", "0");
  await ask("RPUSH", "jobs", "first");
  assert.equal((await popped).output, "jobs\nfirst\n");
  assert.equal((await ask("EVAL", "return 6 * 7", "0")).output, "42\n");
  assert.equal((await ask("SAVE")).output, "OK\n");
  assert.match((await ask("BGSAVE")).output, /^ERR/); // It needs fork.
}

test("Redis serves redis-cli from Wasmtime", async (t) => {
  const port = await freePort();
  const args = ["--dir", ".", ported("redis", "src/redis-server"), ...redisArguments(port)];
  await startServer(t, port, args, { cwd: scratchDirectory(t) });
  await checkRedis(t, port);
});

test("Redis serves redis-cli from a Chromium tab", async (t) => {
  const folder = scratchDirectory(t);
  cpSync(ported("redis"), folder, { recursive: true, preserveTimestamps: true });
  const relink = ["make", "-C", "src", "-W", "server.o", "redis-server"];
  await succeed(t, "polder-env", relink, { cwd: folder, env: { POLDER_TARGET: "web" } });
  const { runToEnd } = await openTab(t, () => join(folder, "src/redis-server"));
  const port = await freePort();
  const ended = runToEnd("redis", redisArguments(port));
  await Promise.race([checkRedis(t, port), ended.then(({ output }) => assert.fail(output))]);
  await succeed(t, "redis-cli", ["-p", String(port), "SHUTDOWN"]);
  assert.equal((await ended).status, 0);
});

test("Mosquitto's broker keeps a message for a later subscriber", async (t) => {
  const port = await freePort();
  await startServer(t, port, [ported("mosquitto", "build/src/mosquitto"), "-p", String(port)]);
  const topic = ["-h", "127.0.0.1", "-p", String(port), "-q", "2", "-t", "dike/level"];
  await succeed(t, "mosquitto_pub", [...topic, "--retain", "-m", "high"]);
  assert.equal(await succeed(t, "mosquitto_sub", [...topic, "-C", "1"]), "high\n");
});

test("libpq logs in with SCRAM over TLS", async (t) => {
  const certificate = makeCertificates(t);
  const server = await startPostgres(t, certificate);
  const installed = ported("postgresql-17", "installed");
  const program = await compile(t, [
    sample("query.c"),
    `-I${installed}/include`,
    `-L${installed}/lib`,
    "-lpq",
  ]);
  const settings = `${server.settings} sslmode=verify-full sslrootcert=${certificate("root.pem")} channel_binding=require`;
  const ask = (password) =>
    launch(t, "polder-run", ["--dir", certificate(""), program, `${settings} password=${password}`])
      .ended;
  assert.deepEqual(await ask("secret"), { status: 0, output: "t\n" });
  assert.deepEqual(await ask("wrong"), { status: 1, output: "no answer\n" });
  await server.stop();
});

test("the example service runs in Wasmtime from the same source", async (t) => {
  const installed = ported("postgresql-17", "installed");
  const libpq = [`-I${installed}/include`, `-L${installed}/lib`, "-lpq"];
  const source = join(root, "examples/posix/locker.cpp");
  const program = await compile(t, ["-std=c++23", source, ...libpq], { compiler: "polder-c++" });
  await checkLocker(t, (args) => launch(t, "polder-run", [program, ...args]));
});

test("a cpp-httplib server answers curl from its pool of threads", async (t) => {
  const port = await freePort();
  const source = join(scratchDirectory(t), "server.cpp");
  writeFileSync(
    source,
    `#include <httplib.h>
     int main() {
       httplib::Server server;
       server.Post("/echo", [](const auto& request, auto& response) { response.set_content(request.body, "text/plain"); });
       return !server.listen("127.0.0.1", ${port});
     }`,
  );
  await startServer(t, port, [
    await compile(t, [source, `-I${ported("cpp-httplib")}`], { compiler: "polder-c++" }),
  ]);
  const words = Array.from({ length: 20 }, (_, index) => `word ${index}`);
  const answers = words.map((word) => curl("-d", word, `http://127.0.0.1:${port}/echo`));
  assert.deepEqual(await Promise.all(answers), words);
});
