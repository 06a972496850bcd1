import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { parseCommandLine } from "../../web/bridge/src/command-line.js";
import { parseRules } from "../../web/bridge/src/rules.js";
import { DEFAULT_BIND } from "../../web/bridge/src/server.js";
import { echoServer, LOOPBACK, tcpServer } from "./support/fixtures.js";
import { BRIDGE_COMMAND, startBridgeProcess } from "./support/process.js";
import { Program } from "./support/program.js";

const run = promisify(execFile);
const runBridge = (...args) => run(process.execPath, [BRIDGE_COMMAND, ...args]);

test("--help gives the usage and the loopback default", async () => {
  const { stdout } = await runBridge("--help");
  assert.match(stdout, /^Usage: polder-bridge/);
  assert.ok(stdout.includes(`default ${LOOPBACK}:${DEFAULT_BIND.port}`));
});

test("a bad flag or a busy port ends the command with the cause", async (t) => {
  await assert.rejects(runBridge("--fast"), { code: 2, stderr: /Unknown option '--fast'/ });
  const { port } = await tcpServer(t);
  await assert.rejects(runBridge(`--bind=${LOOPBACK}:${port}`), { code: 2, stderr: /EADDRINUSE/ });
});

test("a bad value is named along with its flag", () => {
  for (const [flag, value] of [
    ["--bind", "8765"],
    ["--bind", "127.0.0.1:70000"],
    ["--max-streams", "0"],
    ["--max-clients", "many"],
    ["--allow-origin", "null"],
    ["--allow-origin", "http://*.test"],
    ["--allow-origin", "http://localhost/page.html"],
    ["--allow-dial", "127.0.0.1"],
    ["--allow-dial", "::1:80"],
    ["--allow-dial", "*:80"],
    ["--allow-dial", "127.1:80"],
    ["--allow-dial", "127.0.0.0/33:80"],
    ["--allow-dial", "127.0.0.0/:80"],
    ["--allow-listen", "127.0.0.1:9-1"],
    ["--allow-resolve", "a.*"],
  ]) {
    assert.throws(
      () => parseRules(parseCommandLine([flag, value])),
      (error) => error.message.startsWith(`${flag} ${value}: `),
    );
  }
});

test("the limit flags set their limits", () => {
  const flags = ["--max-clients=1", "--max-streams=2", "--window-pool-mib=0", "--drain-seconds=4"];
  const { maxClients, maxStreams, windowPoolMib, drainSeconds } = parseCommandLine(flags);
  assert.deepEqual([maxClients, maxStreams, windowPoolMib, drainSeconds], [1, 2, 0, 4]);
});

test("the packed archive runs with npx outside the checkout", async (t) => {
  const cwd = await mkdtemp(path.join(tmpdir(), "polder-bridge-"));
  t.after(() => rm(cwd, { recursive: true }));
  const env = { ...process.env, npm_config_cache: path.join(cwd, "cache") };
  // Packing the installed ws too keeps the test off the network.
  const folders = ["../../web/bridge", "../../node_modules/ws"].map((folder) =>
    fileURLToPath(new URL(folder, import.meta.url)),
  );
  const { stdout } = await run("npm", ["pack", "--offline", "--silent", ...folders], { cwd, env });
  const packages = stdout.match(/\S+\.tgz/g).map((archive) => `--package=./${archive}`);

  const command = ["polder-bridge", `--bind=${LOOPBACK}:0`, `--allow-dial=${LOOPBACK}:*`];
  const args = ["--offline", "--yes", ...packages, "--", ...command];
  const bridge = await startBridgeProcess("npx", args, { cwd, env });
  t.after(bridge.stop);
  const { port } = await echoServer(t);
  assert.equal(await new Program(bridge.url).exchange(port, "packed"), "packed");
});
