// Runs Wasmtime, and adds what it lacks: source lines for a crash if there is a PROGRAM.map, and with --signals those.
//
// usage: node supervise.mjs [--signals] PROGRAM WASMTIME run ARGUMENT...
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { describeDump } from "./core-dump.mjs";
import { dieOf, relaySignals } from "./signal-relay.mjs";
import { readSourceLines } from "./source-lines.mjs";

const words = process.argv.slice(2);
const relays = words[0] === "--signals";
const [program, wasmtime, command, ...rest] = words.slice(Number(relays));

/** A file with no name, so that the program's memory is never left on the disk. */
function openDump() {
  const folder = fs.mkdtempSync(join(tmpdir(), "polder-"));
  const descriptor = fs.openSync(join(folder, "core"), "w+");
  fs.rmSync(folder, { recursive: true });
  return descriptor;
}

/** @type {NodeJS.Signals | undefined} */
let endedBy;
const env = { ...process.env };
// The kernel kills the host if this process dies.
const launcher = ["--pdeathsig", "KILL"];
const options = [];
if (relays) {
  env.POLDER_SIGNALS = await relaySignals((signal) => {
    endedBy = signal;
    host.kill("SIGKILL");
  });
  launcher.push("env", "--ignore-signal=INT,TERM,HUP,USR1,USR2"); // A terminal signals both processes.
  options.push("--env", "POLDER_SIGNALS");
}
const dump = fs.existsSync(`${program}.map`) ? [openDump()] : [];
if (dump.length > 0) options.push("-D", "coredump=/dev/fd/3");

const host = spawn("setpriv", [...launcher, wasmtime, command, ...options, ...rest], {
  env,
  stdio: [0, 1, 2, ...dump],
});
const [status, signal] = await once(host, "exit");
try {
  const core = dump.length > 0 ? fs.readFileSync(dump[0]) : undefined;
  if (core?.length) console.error(`\n${describeDump(core, readSourceLines(program))}`);
} catch (error) {
  console.error(`polder: no source lines: ${error instanceof Error ? error.message : error}`);
}
if (signal) dieOf(endedBy ?? signal);
process.exitCode = status ?? 1;
