// What is measured, and beside whom. In each workload the first contender is the one that the rest are
// divided by, and lower is better.
import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";

import { exceptionWorkloads } from "./exceptions.js";
import { featureWorkloads } from "./features.js";
import { byRunning, compare, underH2load, underLoad, withUpstream } from "./measure.js";
import { portedWorkloads } from "./ported.js";
import { serviceWorkloads } from "./services.js";
import {
  bin,
  certificate,
  key,
  makeCertificate,
  oneCore,
  peer,
  peers,
  polder,
  site,
  wasmtime,
} from "./setting.js";

/** @import { Samples, Server } from "./measure.js" */

const echo = polder([`${bin}/echo`]);
const wasip2Echo = polder([...wasmtime, "build/wasip2/bin/echo.wasm"]);
const wasip3Echo = polder([...wasmtime, "build/wasip3/bin/echo.wasm"]);
const httpServer = polder([`${bin}/http_server`, "--root", site]);
const secureSite = ["--root", site, "--cert", certificate, "--key", key];
const httpsServer = polder([`${bin}/http_server`, ...secureSite]);
const wasmHttpServer = "build/wasip3/bin/http_server.wasm";
const runtimes = {
  Go: peer(`${peers}/go`, "echo"),
  Polder: echo,
  "Polder, epoll": polder([`${bin}/echo`], "epoll"),
  Asio: peer(`${bin}/loops`, "asio"),
  Tokio: peer(`${peers}/release/tokio-echo`),
  "a thread each": peer(`${bin}/loops`, "threads"),
};

/** @type {(port: number, directives?: string, upstreams?: string) => string[]} */
function nginx(port, directives = ";", upstreams = "") {
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (kind) => `${kind}_temp_path ${peers};`,
  );
  writeFileSync(
    `${peers}/nginx.conf`,
    `daemon off; master_process off; pid nginx.pid; events { worker_connections 4096; }
     http { access_log off; sendfile on; tcp_nopush on; keepalive_requests 1000000000; ${temporary.join(" ")} ${upstreams}
            server { listen 127.0.0.1:${port} ${directives} root ${site}; } }`,
  );
  return ["/usr/sbin/nginx", "-p", peers, "-e", "stderr", "-c", "nginx.conf"];
}

/** @type {Server} */
const goHttps = (port) => [`${peers}/go`, "https", String(port), site, certificate, key];

/** @type {Server} */
const nginxHttps = (port) =>
  nginx(
    port,
    `ssl http2; ssl_protocols TLSv1.3; ssl_certificate ${certificate}; ssl_certificate_key ${key};`,
  );

/** @type {(servers: Record<string, Server>, path: string, body: string | Buffer) => Promise<Samples>} */
function compareHttp(servers, path, body) {
  writeFileSync(site + path, body);
  return compare(servers, ["http", 100, 100, path, site + path]);
}

/** @type {typeof underH2load} */
function compareHttps(servers, loads) {
  writeFileSync(`${site}/hello`, "Hello, World!");
  writeFileSync(`${site}/large`, randomBytes(1 << 20));
  makeCertificate();
  return underH2load(servers, loads);
}

/** @type {(server: Server, idle: number) => Promise<Samples>} */
const amongIdle = (server, idle) =>
  underLoad({
    "none idle": { server, load: ["echo", 100, 100, 512] },
    [`${idle} idle`]: { server, load: ["echo", 100 + idle, 100, 512] },
  });

/** @type {(name: string, workers: number) => string[]} */
const primitive = (name, workers) => [`POLDER_WORKERS=${workers}`, `${bin}/primitives`, name];

const scheduling = {
  yield: "ns a yield",
  spawn_join: "ns a spawn and join",
  channel_round_trip: "ns a channel round trip",
};
const cpu = { cpu_us: "µs of CPU a request" };
const besideIdle = { ...cpu, answer_us: "median µs for an answer, to an idle one if there is any" };
const secureCpu = {
  handshake: "µs of CPU a full handshake",
  request: "µs of CPU a small request",
  file: "µs of CPU a 1 MiB file",
};

/** @typedef {{ title: string, figures: Record<string, string>, run: () => Promise<Samples> }} Workload */

/** @type {Record<string, Workload>} */
export const workloads = {
  echo: {
    title: "Echo, 512 B, 1,000 connections",
    figures: cpu,
    run: () =>
      compare(
        {
          "bare epoll": peer(`${bin}/loops`, "epoll"),
          "bare io_uring": peer(`${bin}/loops`, "uring"),
          ...runtimes,
        },
        ["echo", 1000, 1000, 512],
      ),
  },
  timeline: {
    title: "Echo with a timeline",
    figures: cpu,
    run: () =>
      compare({ off: echo, on: polder([`POLDER_TRACE=${peers}/trace.json`, `${bin}/echo`]) }, [
        "echo",
        1000,
        1000,
        512,
      ]),
  },
  bulk: {
    title: "Bulk, 1 MiB through a 1 KB buffer",
    figures: cpu,
    run: () => compare(runtimes, ["echo", 4, 4, 1 << 20]),
  },
  churn: {
    title: "Connect, echo and close",
    figures: cpu,
    run: () => compare(runtimes, ["churn", 50, 50, 512]),
  },
  latency: {
    title: "Echo at half load",
    figures: { p99_us: "µs, 99th percentile" },
    run: () =>
      compare({ Go: runtimes.Go, Polder: echo, Tokio: runtimes.Tokio }, ["echo", 100, 100, 512], {
        share: 0.5,
      }),
  },
  idle: { title: "100 busy connections", figures: besideIdle, run: () => amongIdle(echo, 15_000) },
  http: {
    title: "HTTP hello",
    figures: cpu,
    run: () =>
      compareHttp(
        { Go: peer(`${peers}/go`, "http"), Polder: httpServer },
        "/hello",
        "Hello, World!",
      ),
  },
  files: {
    title: "4 KB static file",
    figures: cpu,
    run: () => compareHttp({ nginx, Polder: httpServer }, "/page.bin", randomBytes(4096)),
  },
  https: {
    title: "HTTPS",
    figures: secureCpu,
    run: () =>
      compareHttps(
        { Go: goHttps, nginx: nginxHttps, Polder: httpsServer },
        {
          handshake: { path: "/hello", clients: 500, requests: 500 },
          request: { path: "/hello", clients: 100, requests: 50_000 },
          file: { path: "/large", clients: 10, requests: 400 },
        },
      ),
  },
  http2: {
    title: "HTTP/2 hello over TLS, 10 connections of 32 streams",
    figures: { request: cpu.cpu_us },
    run: () =>
      compareHttps(
        { Go: goHttps, nginx: nginxHttps, Polder: httpsServer },
        {
          request: {
            path: "/hello",
            clients: 10,
            requests: 100_000,
            flags: ["-m32"],
            isHttp2: true,
          },
        },
      ),
  },
  proxy: {
    title: "Reverse proxy with keep-alive",
    figures: cpu,
    run: () =>
      withUpstream(httpServer, (upstream) =>
        compareHttp(
          {
            nginx: (port) =>
              nginx(
                port,
                `; location / { proxy_pass http://back; proxy_http_version 1.1; proxy_set_header Connection ""; }`,
                `upstream back { server 127.0.0.1:${upstream}; keepalive 1024; keepalive_requests 1000000000; }`,
              ),
            Polder: polder([`${bin}/reverse_proxy`, "--to", `http://127.0.0.1:${upstream}`]),
          },
          "/hello",
          "Hello, World!",
        ),
      ),
  },
  micro: {
    title: "Scheduler",
    figures: scheduling,
    run: () =>
      byRunning({ Go: [...oneCore, `${peers}/go`, "micro"], Polder: [...oneCore, `${bin}/micro`] }),
  },
  scheduler: {
    title: "Scheduler on both cores",
    figures: {
      spawn: "ns a spawn and join",
      tree: "ns a fiber, in a tree of 111,110",
      mutex: "ns a lock, among 100 fibers",
      queue: "ns a value, between 16 fibers",
      sleepers: "ns of CPU a sleep, 20,000 sleepers",
    },
    run: () =>
      byRunning({
        Go: [`${peers}/go`, "scheduler"],
        Polder: [`${bin}/primitives`, "scheduler"],
        Tokio: [`${peers}/release/tokio-scheduler`],
      }),
  },
  timers: {
    title: "Timers",
    figures: {
      cpu_ns: "ns of CPU a sleep, 10,000 sleepers",
      overshoot_us: "µs past a 100 µs sleep, median",
    },
    run: () =>
      byRunning({
        Go: [...oneCore, `${peers}/go`, "timers"],
        Polder: [...oneCore, `${bin}/primitives`, "timers"],
      }),
  },
  compute: {
    title: "CPU-bound fibers",
    figures: { ms: "ms" },
    run: () =>
      byRunning({
        "one processor": primitive("compute", 1),
        "two processors": primitive("compute", 2),
      }),
  },
  stalls: {
    title: "One processor, beside fibers that block",
    figures: { slowest_ms: "ms for the slowest answer" },
    run: () =>
      byRunning(
        {
          "::sleep(5)": primitive("beside-sleep", 1),
          "a busy loop": primitive("beside-spin", 1),
          "100 blocking calls": primitive("beside-blocking", 1),
        },
        3,
      ),
  },
  turns: {
    title: "Two processors, beside turns of 2 ms",
    figures: { p90_us: "µs for an answer, 90th percentile" },
    run: () =>
      byRunning({
        "one after another": primitive("beside-turns", 2),
        "with rests between": primitive("beside-turns-and-rests", 2),
      }),
  },
  bursts: {
    title: "Bursts of 8 requests",
    figures: { cpu_us: "µs of CPU a burst" },
    run: () =>
      byRunning({
        "one processor": primitive("bursts", 1),
        "two processors": primitive("bursts", 2),
      }),
  },
  blocking: {
    title: "A call that never waits",
    figures: { ns: "ns" },
    run: () =>
      byRunning({
        blocking: primitive("quick-blocking-call", 1),
        cooperative: primitive("quick-cooperative-call", 1),
      }),
  },
  "shared-calls": {
    title: "20,000 cooperative calls that share threads",
    figures: { threads: "threads" },
    run: () => byRunning({ Polder: primitive("shared-calls", 2) }),
  },
  hiredis: {
    title: "1,000 hiredis clients",
    figures: { cpu_us: "µs of CPU a command" },
    run() {
      const redis = ["redis-server", "--bind", "127.0.0.1", "--save", "", "--tcp-backlog", "2048"];
      /** @param {string} kind @param {number} port */
      const clients = (kind, port) => [
        ...oneCore,
        `${bin}/hiredis_clients`,
        kind,
        "1000",
        String(port),
      ];
      return withUpstream(peer(...redis, "--port"), (port) =>
        byRunning({
          "a thread each": clients("threads", port),
          "a call each": clients("fibers", port),
          "a call and a timeout for each command": clients("commands", port),
          "calls that share a thread": clients("shared", port),
        }),
      );
    },
  },
  "wasm-micro": {
    title: "Scheduler in Wasmtime",
    figures: scheduling,
    run: () =>
      byRunning(
        {
          Go: [...wasmtime, `${peers}/go.wasm`, "micro"],
          Polder: [...wasmtime, "build/wasip2/bin/micro.wasm"],
        },
        3,
      ),
  },
  ...serviceWorkloads,
  ...featureWorkloads,
  ...exceptionWorkloads,
  ...portedWorkloads,
  "wasm-echo": {
    title: "Echo in Wasmtime, 100 connections",
    figures: cpu,
    run: () =>
      compare(
        {
          "WASI 0.2 by hand": peer(...wasmtime, "build/wasip2/bin/wasip2_loop.wasm"),
          "Polder, wasip2": wasip2Echo,
          "Polder, wasip3": wasip3Echo,
        },
        ["echo", 100, 100, 512],
      ),
  },
  "wasm-http": {
    title: "HTTP hello in Wasmtime",
    figures: cpu,
    run: () =>
      compareHttp(
        {
          "Go, native": peer(`${peers}/go`, "http"),
          "Polder, wasip3": polder([...wasmtime, wasmHttpServer]),
          "Polder, wasihttp": polder(["./dev", "run", "wasihttp", "http_server"]),
        },
        "/hello",
        "Hello, World!",
      ),
  },
  "wasm-files": {
    title: "A 20 KB file, one request at a time",
    figures: { answer_us: "median µs for an answer" },
    run() {
      writeFileSync(`${site}/small`, randomBytes(20_000));
      return compare(
        {
          "Polder, native": httpServer,
          "Polder, wasip3": polder([...wasmtime, "--dir", peers, wasmHttpServer, "--root", site]),
        },
        ["http", 1, 1, "/small", `${site}/small`],
      );
    },
  },
  "wasm-https": {
    title: "HTTPS in Wasmtime",
    figures: { ...secureCpu, aes: "µs of CPU a 1 MiB file, with only AES" },
    run() {
      const module = readFileSync(wasmHttpServer);
      console.log(`${wasmHttpServer}: ${module.length} bytes, ${gzipSync(module).length} gzipped`);
      const flags = ["--tls13-ciphers=TLS_AES_128_GCM_SHA256"];
      return compareHttps(
        {
          "Polder, native": httpsServer,
          Polder: polder([...wasmtime, "--dir", peers, wasmHttpServer, ...secureSite]),
        },
        {
          handshake: { path: "/hello", clients: 100, requests: 100 },
          request: { path: "/hello", clients: 10, requests: 10_000 },
          file: { path: "/large", clients: 1, requests: 30 },
          aes: { path: "/large", clients: 1, requests: 5, flags },
        },
      );
    },
  },
  "wasip2-idle": {
    title: "100 busy connections on WASI 0.2",
    figures: besideIdle,
    run: () => amongIdle(wasip2Echo, 2000),
  },
  "wasip3-idle": {
    title: "100 busy connections on WASI 0.3",
    figures: besideIdle,
    run: () => amongIdle(wasip3Echo, 15_000),
  },
};
