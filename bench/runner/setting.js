// Where the contenders are, and how they start.
import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { resolve } from "node:path";

/** @import { Server } from "./measure.js" */

export const bin = "build/linux/bin";
export const peers = resolve("build/bench");
export const site = `${peers}/site`;
mkdirSync(site, { recursive: true });
export const [certificate, key] = [`${peers}/site.pem`, `${peers}/site.key`];
export const wasmtime = [process.env.WASMTIME ?? "wasmtime", "run", "-S", "inherit-network"];
export const oneCore = ["taskset", "-c", "0"];

/** @type {(command: string[], poller?: string) => Server} */
export const polder =
  (command, poller = "uring") =>
  (port) => ["env", `POLDER_POLLER=${poller}`, ...command, "--listen", `127.0.0.1:${port}`];

/** @type {(...command: string[]) => Server} */
export const peer =
  (...command) =>
  (port) => [...command, String(port)];

export function makeCertificate() {
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost";
  execFileSync("openssl", [...request.split(" "), "-out", certificate, "-keyout", key], {
    stdio: "pipe",
  });
}
