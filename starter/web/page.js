import { lines, start } from "./polder/host/polder.js";

const settings = new URLSearchParams(location.search);

/** @param {string} line */
const show = (line) => document.querySelector("pre")?.append(`${line}\n`);

const program = await start("mailbox.wasm", {
  bridge: `ws://127.0.0.1:${Number(settings.get("bridge-port") ?? 8765)}`,
  args: [`127.0.0.1:${Number(settings.get("port") ?? 9000)}`],
  stdout: lines(show),
  stderr: lines(show),
});
show(`ended: ${await program.exited.catch((error) => error.stack)}`);
