// The other side of the demo page: its files, a bridge, and `chat` and `echo` in Wasmtime.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import http from "node:http";
import path from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { startBridge } from "../bridge/src/server.js";

const USAGE = "usage: ./dev demo web [--port PORT]   (the default is 8000; 0 picks a free one)";
const LOOPBACK = "127.0.0.1";
const root = fileURLToPath(new URL("../..", import.meta.url));

/** @type {Record<string, string>} */
const TYPES = {
  ".css": "text/css",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".json": "application/json",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};

/** Everything that is served, by path. No request ever names a file on the disk. */
function readSite() {
  /** @type {Map<string, Uint8Array | string>} */
  const site = new Map();
  const folders = ["demo/page", "host", "bridge/protocol"];
  for (const folder of folders) {
    for (const name of readdirSync(path.join(root, "web", folder))) {
      const content = readFileSync(path.join(root, "web", folder, name));
      site.set(`/${folder}/${name}`, content);
    }
  }
  for (const name of ["tab.wasm", "echo.wasm"]) {
    site.set(`/${name}`, readFileSync(path.join(root, "build/web/bin", name)));
  }
  return site;
}

/**
 * Runs an example server in Wasmtime for as long as this process lives, and gives its address.
 * @param {string} name
 */
async function startInWasmtime(name) {
  const command = ["scripts/run_component.py", `build/wasip2/bin/${name}.wasm`];
  // The kernel ends it with this process, however that ends.
  const child = spawn(
    "setpriv",
    ["--pdeathsig", "KILL", "python3", ...command, "--listen", `${LOOPBACK}:0`],
    {
      cwd: root,
      stdio: ["ignore", "pipe", "inherit"],
    },
  );
  child.on("error", (error) => quit(`cannot start Wasmtime: ${error.message}`));
  child.on("exit", () => quit(`the ${name} server has ended`));
  const [line] = await once(createInterface({ input: child.stdout }), "line");
  return line.replace("listening on ", "");
}

/**
 * @param {Map<string, Uint8Array | string>} site
 * @param {number} port
 */
async function serve(site, port) {
  const server = http.createServer(({ url = "/" }, response) => {
    const name = url.split("?")[0].replace(/^\/$/, "/demo/page/index.html");
    const content = site.get(name);
    if (content === undefined) return void response.writeHead(404).end("not found\n");
    response.writeHead(200, { "Content-Type": TYPES[path.extname(name)] }).end(content);
  });
  await once(server.listen(port, LOOPBACK), "listening").catch((error) =>
    quit(`${error.message}; choose another port with --port`),
  );
  return /** @type {import("node:net").AddressInfo} */ (server.address()).port;
}

/**
 * @param {string} problem
 * @returns {never}
 */
function quit(problem) {
  console.error(`demo: ${problem}`);
  process.exit(1);
}

function wantedPort() {
  try {
    const { values } = parseArgs({ options: { port: { type: "string", default: "8000" } } });
    return /^\d+$/.test(values.port) && Number(values.port) < 65536
      ? Number(values.port)
      : quit(USAGE);
  } catch {
    return quit(USAGE);
  }
}

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"])
  process.on(signal, () => process.exit(0));

const site = readSite();
site.set("/addresses.json", "null"); // Until the servers have started.
const port = await serve(site, wantedPort());
const [chat, echo] = await Promise.all(["chat", "echo"].map(startInWasmtime));
const bridge = await startBridge({
  bind: { host: LOOPBACK, port: 0 },
  allowOrigin: [`http://${LOOPBACK}:${port}`, `http://localhost:${port}`],
  allowDial: [chat, echo],
  allowListen: [`${LOOPBACK}:0`],
  log: (message) => console.error(`bridge: ${message}`),
});
process.on("exit", () => void bridge.close());
site.set("/addresses.json", JSON.stringify({ bridge: bridge.url, chat, echo }));
console.log(`Open      http://${LOOPBACK}:${port}/
Join in   nc ${chat.replace(":", " ")}
Press Ctrl-C to stop.`);
