// What a server holds for each idle connection: resident memory and page tables.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { setTimeout as pause } from "node:timers/promises";
import { connect as connectSecurely } from "node:tls";

import { startServer } from "./measure.js";

/** @typedef {[string, string][]} Talk What a client sends, in Latin-1, and what it then waits for. */

const hello = "GET /hello HTTP/1.1\r\nHost: localhost\r\n\r\n";
const settings = "\0\0\0\x04\0\0\0\0\0";
const getOnStream1 = "\0\0\x15\x01\x05\0\0\0\x01\x82\x86\x04\x06/hello\x01\x09localhost";
const upgrade =
  "GET /ws HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
  "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";

/** @type {Record<string, Talk>} */
export const talks = {
  http1: [[hello, "World!"]],
  https: [[hello, "World!"]],
  http2: [
    [`PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n${settings}${getOnStream1}`, "World!"],
    ["\0\0\0\x04\x01\0\0\0\0", ""],
  ],
  websocket: [
    [upgrade, "\r\n\r\n"],
    [`\x81\xfe\xea\x60\0\0\0\0${"END".padStart(60_000, "x")}`, "END"],
  ],
};

/** @param {number | undefined} pid */
function kibibytesOf(pid) {
  const facts = ["smaps_rollup", "status"]
    .map((name) => readFileSync(`/proc/${pid}/${name}`, "utf8"))
    .join("");
  return Number(/^Rss:\s+(\d+)/m.exec(facts)?.[1]) + Number(/^VmPTE:\s+(\d+)/m.exec(facts)?.[1]);
}

/**
 * @param {import("./measure.js").Server} server
 * @param {Talk} talk
 * @param {string} scheme
 */
export async function idleMemory(server, talk, scheme) {
  /** @type {import("node:child_process").ChildProcess[]} */
  const children = [];
  /** @type {import("node:net").Socket[]} */
  const links = [];
  try {
    const { port, pid } = await startServer(server, children);
    const target = { port, host: "127.0.0.1", rejectUnauthorized: false, ecdhCurve: "X25519" };
    /** @param {number} count */
    const afterMore = async (count) => {
      for (let index = 0; index < count; index++) {
        const link = (scheme === "https" ? connectSecurely(target) : connect(target)).setNoDelay();
        links.push(link);
        let heard = "";
        link.on("data", (bytes) => (heard += bytes.toString("latin1")));
        for (const [said, ending] of talk) {
          link.write(said, "latin1");
          while (!heard.includes(ending)) await once(link, "data");
          heard = "";
        }
      }
      await pause(3000);
      if (links.some((link) => link.readableEnded))
        throw new Error("an idle connection was closed");
      return kibibytesOf(pid);
    };
    const before = await afterMore(50);
    return ((await afterMore(3000)) - before) / 3000;
  } finally {
    for (const link of links) link.destroy();
    for (const child of children) child.kill("SIGKILL");
  }
}
