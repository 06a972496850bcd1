// Bulk transfer through polder-bridge against websockify. Both get this process and `ws` as the
// client, the same TCP peer and 64 KiB writes. They take turns, so that other load hits both.

import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { WebSocket } from "ws";
import {
  BRIDGE_COMMAND,
  startBridgeProcess,
  startServer,
} from "../../tests/bridge/support/process.js";
import { Program } from "../../tests/bridge/support/program.js";
import { freePort } from "../../tests/system/support/ports.js";
import { median } from "../runner/measure.js";
import { BLOCK_BYTES, blocks, DOWNLOAD, SLICE_BYTES, SliceChecker, UPLOAD } from "./slice.js";

/**
 * @typedef {"download" | "upload"} Direction
 * @typedef {Record<Direction, () => Promise<void>>} Relay Each call moves one slice.
 */

const ROUNDS = 21;
const HOST = "127.0.0.1";
/** What the websockify client may have queued: the window that such writes earn at the bridge. */
const QUEUED_BLOCKS = 16;

/** @type {{ stop: () => Promise<void> }[]} */
const servers = [];
const stopServers = () => Promise.all(servers.map((server) => server.stop()));
process.once("SIGINT", () => stopServers().then(() => process.exit(130)));

try {
  const peerScript = fileURLToPath(new URL("tcp-peer.js", import.meta.url));
  const peer = await startServer(process.execPath, [peerScript], { ready: /listening on (\d+)/ });
  servers.push(peer);
  const port = Number(peer.match[1]);
  const relays = [await throughBridge(port), await throughWebsockify(port)];
  console.log(`${ROUNDS} slices of ${SLICE_BYTES / 2 ** 20} MiB each; medians, in MiB/s`);
  await compare("download", relays);
  await compare("upload", relays);
} finally {
  await stopServers();
}

/**
 * @param {Direction} direction
 * @param {Relay[]} relays The bridge, then websockify.
 */
async function compare(direction, relays) {
  for (const relay of relays) await relay[direction](); // warm-up
  /** @type {number[][]} */
  const rates = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    for (const index of round % 2 ? [1, 0] : [0, 1]) {
      const start = performance.now();
      await relays[index][direction]();
      rates[index].push(SLICE_BYTES / 2 ** 20 / ((performance.now() - start) / 1000));
    }
  }
  const [ours, theirs] = rates;
  const ratios = ours.map((rate, round) => rate / theirs[round]);
  console.log(
    `${direction.padEnd(8)}  polder-bridge ${median(ours).toFixed(0)}` +
      `  websockify ${median(theirs).toFixed(0)}  ratio ${median(ratios).toFixed(2)}` +
      ` (${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)})`,
  );
}

/**
 * @param {number} port
 * @returns {Promise<Relay>}
 */
async function throughBridge(port) {
  const flags = [`--bind=${HOST}:0`, `--allow-dial=${HOST}:${port}`];
  const bridge = await startBridgeProcess(process.execPath, [BRIDGE_COMMAND, ...flags]);
  servers.push(bridge);
  const program = new Program(bridge.url);
  const handle = await program.dial(port);
  const buffer = new Uint8Array(BLOCK_BYTES);
  async function read() {
    const count = await program.read(handle, buffer);
    if (count === 0) throw new Error("the TCP peer ended");
    return buffer.subarray(0, count);
  }
  return {
    async download() {
      const checker = new SliceChecker();
      await program.writeAll(handle, Uint8Array.of(DOWNLOAD));
      while (!checker.add(await read()));
    },
    async upload() {
      await program.writeAll(handle, Uint8Array.of(UPLOAD));
      for (const block of blocks()) await program.writeAll(handle, block);
      await read();
    },
  };
}

/**
 * @param {number} port
 * @returns {Promise<Relay>}
 */
async function throughWebsockify(port) {
  const address = `${HOST}:${await freePort()}`;
  const options = /** @type {const} */ ({ ready: /proxying from/, from: "stderr" });
  servers.push(await startServer("websockify", [address, `${HOST}:${port}`], options));
  const webSocket = new WebSocket(`ws://${address}`, "binary");
  await once(webSocket, "open");
  // As in a browser, and as the bridge's client has it.
  webSocket.binaryType = "arraybuffer";
  /** @type {(isDone: (bytes: Uint8Array) => boolean) => Promise<void>} */
  const receiveUntil = (isDone) =>
    new Promise((resolve, reject) => {
      webSocket.onmessage = ({ data }) => {
        if (isDone(new Uint8Array(/** @type {ArrayBuffer} */ (data)))) resolve();
      };
      webSocket.onclose = () => reject(new Error("websockify closed the connection"));
    });
  return {
    download() {
      const checker = new SliceChecker();
      webSocket.send(Uint8Array.of(DOWNLOAD));
      return receiveUntil((bytes) => checker.add(bytes));
    },
    upload() {
      const unsent = blocks();
      const sendNext = () => {
        const { done, value } = unsent.next();
        if (!done) webSocket.send(value, sendNext);
      };
      webSocket.send(Uint8Array.of(UPLOAD));
      for (let count = 0; count < QUEUED_BLOCKS; count++) sendNext();
      return receiveUntil(() => true);
    },
  };
}
