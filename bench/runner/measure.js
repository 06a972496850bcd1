// Runs contenders in turns, so that a noisy machine slows them alike. Servers get the first CPU and the load
// generator the second.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";

import { freePort } from "../../tests/system/support/ports.js";

const rounds = 11;

/**
 * @typedef {Record<string, number>} Figures
 * @typedef {Record<string, Figures[]>} Samples Each contender's figures, round by round.
 * @typedef {{ share?: number, rate?: number, seconds?: number, units?: number }} Pace
 * @typedef {(port: number) => string[]} Server The command that listens on the port.
 * @typedef {{ server: Server, load: (string | number)[] }} Contender `load` lacks only its second word.
 */

/** @param {number[]} values */
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** @param {number} port */
async function awaitListener(port) {
  for (let attempt = 0; attempt < 600; attempt++) {
    const link = connect(port, "127.0.0.1");
    const isUp = await once(link, "connect").then(Boolean, () => false);
    link.destroy();
    if (isUp) return;
    await pause(100);
  }
  throw new Error(`nothing listens on port ${port}`);
}

/**
 * @param {Server} server
 * @param {import("node:child_process").ChildProcess[]} children Gets the process, for the caller to end.
 */
export async function startServer(server, children, cpu = "0") {
  const port = await freePort();
  const host = spawn("taskset", ["-c", cpu, ...server(port)], {
    stdio: ["ignore", "ignore", "inherit"],
  });
  children.push(host);
  await awaitListener(port);
  // polder-run leaves the work to a child.
  const child = () =>
    Number.parseInt(readFileSync(`/proc/${host.pid}/task/${host.pid}/children`, "utf8"));
  return { port, pid: host.spawnargs.includes("polder-run") ? child() : host.pid };
}

/**
 * Loads each server in slices. `share` fixes the rate at that share of the slowest one's best, and `rate` fixes it
 * outright. A request counts as `units`.
 * @param {Record<string, Contender>} contenders
 * @param {Pace} [pace]
 * @returns {Promise<Samples>}
 */
export async function underLoad(
  contenders,
  { share, rate: fixedRate = 0, seconds: length = 0.2, units = 1 } = {},
) {
  /** @type {import("node:child_process").ChildProcess[]} */
  const children = [];
  /** @type {Record<string, (rate: number) => Promise<Figures>>} */
  const slices = {};
  try {
    for (const [name, { server, load }] of Object.entries(contenders)) {
      const { port, pid } = await startServer(server, children);
      const words = [load[0], `${port}:${pid}`, ...load.slice(1)].map(String);
      const client = spawn("taskset", ["-c", "1", "build/linux/bin/load", ...words], {
        stdio: ["pipe", "pipe", "inherit"],
      });
      children.push(client);
      const lines = createInterface({ input: client.stdout })[Symbol.asyncIterator]();
      const nextLine = async () =>
        (await lines.next()).value ?? Promise.reject(new Error(`${name} failed under load`));
      await nextLine();
      slices[name] = async (rate) => {
        client.stdin.write(`${length} ${rate}\n`);
        const [requests, seconds, cpu, p99, busy, quiet] = (await nextLine())
          .split(" ")
          .map(Number);
        return {
          cpu_us: (cpu * 1e6) / requests / units,
          rate: requests / seconds,
          p99_us: p99,
          answer_us: quiet || busy, // A quiet connection's, if there is one.
        };
      };
    }
    const warmUp = await inTurns(Object.keys(slices), 3, (name) => slices[name](fixedRate));
    const slowest = Math.min(
      ...Object.values(warmUp).map((each) => median(each.map(({ rate }) => rate))),
    );
    return await inTurns(Object.keys(slices), rounds, (name) =>
      slices[name](share ? share * slowest : fixedRate),
    );
  } finally {
    for (const child of children) child.kill("SIGKILL");
  }
}

/**
 * The same load on each server.
 * @type {(servers: Record<string, Server>, load: (string | number)[], pace?: Pace) => Promise<Samples>}
 */
export const compare = (servers, load, pace) =>
  underLoad(
    Object.fromEntries(Object.entries(servers).map(([name, server]) => [name, { server, load }])),
    pace,
  );

/**
 * Measures beside a server that shares the load generator's CPU.
 * @param {Server} server
 * @param {(port: number) => Promise<Samples>} measure
 */
export async function withUpstream(server, measure) {
  /** @type {import("node:child_process").ChildProcess[]} */
  const children = [];
  try {
    return await measure((await startServer(server, children, "1")).port);
  } finally {
    for (const child of children) child.kill("SIGKILL");
  }
}

/** @param {number | undefined} pid */
function microsecondsOfCpu(pid) {
  const ofThread = (/** @type {string} */ thread) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"));
  return readdirSync(`/proc/${pid}/task`).reduce((sum, each) => sum + ofThread(each), 0) / 1e3;
}

/**
 * Gives each server's CPU for a request, in µs, under each of h2load's loads.
 * @param {Record<string, Server>} servers
 * @param {Record<string, { path: string, clients: number, requests: number, flags?: string[], isHttp2?: boolean, scheme?: string }>} loads
 * @returns {Promise<Samples>}
 */
export async function underH2load(servers, loads) {
  /** @type {import("node:child_process").ChildProcess[]} */
  const children = [];
  /** @type {Record<string, { port: number, pid?: number }>} */
  const started = {};
  try {
    for (const [name, server] of Object.entries(servers)) {
      started[name] = await startServer(server, children);
    }
    return await inTurns(Object.keys(servers), 5, async (name) => {
      const { port, pid } = started[name];
      const costs = Object.entries(loads).map(
        ([figure, { path, clients, requests, flags, isHttp2, scheme = "https" }]) => {
          const words = [
            "h2load",
            ...(isHttp2 ? [] : ["--h1"]),
            `-c${clients}`,
            `-n${requests}`,
            ...(flags ?? []),
          ];
          const before = microsecondsOfCpu(pid);
          const report = execFileSync("taskset", [
            "-c",
            "1",
            ...words,
            `${scheme}://127.0.0.1:${port}${path}`,
          ]);
          if (!report.includes(` ${requests} 2xx`)) throw new Error(`${name} failed:\n${report}`);
          return [figure, (microsecondsOfCpu(pid) - before) / requests];
        },
      );
      return Object.fromEntries(costs);
    });
  } finally {
    for (const child of children) child.kill("SIGKILL");
  }
}

/**
 * Runs programs that print `name=value` pairs.
 * @param {Record<string, string[]>} commands
 * @param {number} [count]
 */
export function byRunning(commands, count = 5) {
  return inTurns(Object.keys(commands), count, async (name) => {
    const output = execFileSync("env", commands[name], { encoding: "utf8", timeout: 120_000 });
    return Object.fromEntries(
      [...output.matchAll(/(\w+)=([\d.]+)/g)].map(([, key, value]) => [key, Number(value)]),
    );
  });
}

/**
 * @param {string[]} names
 * @param {number} count
 * @param {(name: string) => Promise<Figures>} take
 * @returns {Promise<Samples>}
 */
async function inTurns(names, count, take) {
  /** @type {Samples} */
  const samples = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < count; round++) {
    for (const name of names) samples[name].push(await take(name));
  }
  return samples;
}
