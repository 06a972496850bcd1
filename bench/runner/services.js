// The workloads of `bench/services.cpp`: idle connections, WebSocket, bursts, copies and UDP; and gRPC.
import { writeFileSync } from "node:fs";

import { idleMemory, talks } from "./idle-memory.js";
import { compare, underH2load, underLoad, withUpstream } from "./measure.js";
import { bin, certificate, key, makeCertificate, peer, peers, polder, site } from "./setting.js";

/** @import { Server } from "./measure.js" */

const both = {
  Go: peer(`${peers}/go`, "services", "http"),
  Polder: peer(`${bin}/services`, "http"),
};
const cpu = { cpu_us: "µs of CPU a request" };

/** @type {(name: string, contents: string | Buffer) => string} */
function file(name, contents) {
  writeFileSync(`${site}/${name}`, contents);
  return `${site}/${name}`;
}

/**
 * A WebSocket message, in frames of up to `most` bytes.
 * @type {(payload: Buffer, opcode: number, how: { isMasked?: boolean, most?: number }) => Buffer}
 */
function framed(payload, opcode, { isMasked = false, most = Infinity }) {
  const part = payload.subarray(0, most);
  const isFinal = part.length === payload.length;
  const width = part.length < 126 ? 0 : part.length < 65536 ? 2 : 8;
  const head = Buffer.alloc(10);
  head.writeBigUInt64BE(BigInt(part.length), 2);
  const code = width === 0 ? part.length : width === 2 ? 126 : 127;
  const mask = Buffer.from(isMasked ? "mask" : "");
  return Buffer.concat([
    Buffer.from([(isFinal ? 0x80 : 0) | opcode, (isMasked ? 0x80 : 0) | code]),
    head.subarray(10 - width),
    mask,
    part.map((byte, index) => byte ^ (mask[index % 4] ?? 0)),
    isFinal ? Buffer.alloc(0) : framed(payload.subarray(most), 0, { isMasked, most }),
  ]);
}

/** @type {(title: string, clients: number, size: number, text?: string) => import("./workloads.js").Workload} */
const echoOf = (title, clients, size, text) => ({
  title: `WebSocket echo, ${title}`,
  figures: { cpu_us: "µs of CPU a message" },
  async run() {
    const [payload, opcode] = [Buffer.alloc(size, text ?? "bytes"), text ? 1 : 2];
    const request = file("request", framed(payload, opcode, { isMasked: true }));
    /** @type {(server: Server, most: number) => import("./measure.js").Contender} */
    const expecting = (server, most) => ({
      server,
      load: [
        "ws",
        clients,
        clients,
        request,
        file(`answer-${most}`, framed(payload, opcode, { most })),
      ],
    });
    return underLoad({ Go: expecting(both.Go, Infinity), Polder: expecting(both.Polder, 65536) });
  },
});

/** @type {Record<string, import("./workloads.js").Workload>} */
export const serviceWorkloads = {
  "idle-memory": {
    title: "An idle connection",
    figures: {
      http1: "KiB over HTTP/1",
      https: "KiB over HTTP/1 and TLS",
      http2: "KiB over HTTP/2",
      websocket: "KiB as a WebSocket, after 60 KB",
    },
    async run() {
      makeCertificate();
      /** @type {(...command: string[]) => Promise<Record<string, number>[]>} */
      const measure = async (...command) => {
        /** @type {Record<string, number>} */
        const figures = {};
        for (const [name, talk] of Object.entries(talks)) {
          const scheme = name === "https" ? "https" : "http";
          figures[name] = await idleMemory(
            (port) => [...command, scheme, String(port), certificate, key],
            talk,
            scheme,
          );
        }
        return [figures];
      };
      return {
        Go: await measure(`${peers}/go`, "services"),
        Polder: await measure(`${bin}/services`),
      };
    },
  },
  "idle-wake": {
    title: "HTTP hello, a second apart on each of 5,000 connections",
    figures: { ...cpu, answer_us: "median µs for an answer" },
    run: () =>
      compare(both, ["http", 5000, 5000, "/hello", file("hello", "Hello, World!")], {
        rate: 10_000,
        seconds: 0.5,
      }),
  },
  pipeline: {
    title: "HTTP hello, 16 in a pipeline",
    figures: cpu,
    run: () =>
      compare(both, ["http", 100, 100, "/hello", file("hello", "Hello, World!"), 16], {
        units: 16,
      }),
  },
  "ws-small": echoOf("100 B of text", 100, 100, "0123456789abcdef"),
  "ws-text": echoOf("16 KiB of text", 100, 1 << 14, "0123456789abcdef"),
  "ws-bytes": echoOf("1 MiB of bytes", 4, 1 << 20),
  "ws-utf8": echoOf("1 MiB of UTF-8", 4, 1 << 20, "naïve 世界 ab"),
  room: {
    title: "16 broadcasts to 1,000 clients",
    figures: { cpu_us: "µs of CPU a delivery" },
    run() {
      /** @param {boolean} isMasked */
      const burst = (isMasked) =>
        Buffer.concat(Array(16).fill(framed(Buffer.alloc(64, "news"), 1, { isMasked })));
      return compare(
        both,
        ["room", 1000, 1, file("request", burst(true)), file("answer", burst(false))],
        { units: 16_000 },
      );
    },
  },
  "tcp-proxy": {
    title: "TCP proxy",
    figures: { cpu_us: "µs of CPU a MiB" },
    run: () =>
      withUpstream(both.Polder, (port) =>
        compare(
          {
            Go: peer(`${peers}/go`, "tcp-proxy", String(port)),
            Polder: peer(`${bin}/services`, "tcp-proxy", String(port)),
          },
          ["http", 4, 4, "/mebibyte", file("mebibyte", "x".repeat(1 << 20))],
        ),
      ),
  },
  "read-body": {
    title: "A client's read_body of 1 MiB",
    figures: cpu,
    run: () =>
      withUpstream(both.Polder, (port) =>
        compare(both, ["http", 2, 2, `/fetch/${port}`, file("size", String(1 << 20))]),
      ),
  },
  grpc: {
    title: "A unary gRPC echo",
    figures: {
      small: "µs of CPU a call of 100 B, 320 at once",
      alone: "µs of CPU a call of 100 B, one on each of 100 connections",
      large: "µs of CPU a call of 300 KB",
    },
    run() {
      /** @type {(size: number, clients: number, streams: number, requests: number) => Parameters<typeof underH2load>[1][string]} */
      const calls = (size, clients, streams, requests) => {
        const message = Buffer.alloc(5 + size);
        message.writeUInt32BE(size, 1);
        const flags = [
          `-m${streams}`,
          "-Hcontent-type: application/grpc",
          "-Hte: trailers",
          `-d${file(`call-${size}`, message)}`,
        ];
        return { scheme: "http", path: "/echo.Echo/Say", isHttp2: true, clients, requests, flags };
      };
      return underH2load(
        { Go: peer(`${peers}/go`, "grpc"), Polder: polder([`${bin}/grpc_echo`]) },
        {
          small: calls(100, 10, 32, 50_000),
          alone: calls(100, 100, 1, 20_000),
          large: calls(300_000, 4, 1, 500),
        },
      );
    },
  },
  udp: {
    title: "UDP echo, 64 B",
    figures: { cpu_us: "µs of CPU a datagram" },
    run: () =>
      compare(
        {
          "bare recvmmsg": peer(`${bin}/loops`, "recvmmsg"),
          "Polder, batches": peer(`${bin}/services`, "udp-batch"),
          "Polder, singly": peer(`${bin}/services`, "udp"),
        },
        ["udp", 16, 16, 64],
        { units: 8 },
      ),
  },
};
