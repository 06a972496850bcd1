// Runs two C++ programs in this tab, `examples/web/tab.cpp` and the unchanged `examples/echo.cpp`,
// and joins the first to the page. Both last until their signal is aborted.

import { lines, start } from "../../host/polder.js";
import { showPassing } from "./banner.js";
import { byId, showCommand } from "./elements.js";
import { pause } from "./pause.js";

/** @import { Addresses } from "./servers.js" */

const RESTART_MS = 2000;

/**
 * @param {string} url
 * @param {import("../../host/polder.js").StartOptions} options
 * @param {AbortSignal} signal
 */
async function run(url, options, signal) {
  let program;
  while (!program) {
    signal.throwIfAborted();
    program = await start(url, options).catch((error) => {
      showPassing(`Loading ${url} has failed, and the page will try again: ${error.message}`);
      return pause(RESTART_MS);
    });
  }
  const stop = () => void program.stop();
  if (signal.aborted) stop();
  signal.addEventListener("abort", stop);
  return program.exited.finally(() => signal.removeEventListener("abort", stop));
}

/**
 * @param {Addresses} addresses
 * @param {{ panel: import("./chat.js").ChatPanel, picture: import("./picture.js").Picture }} views
 * @param {AbortSignal} signal
 */
export async function runTab({ bridge, chat, echo }, { panel, picture }, signal) {
  /** @type {TransformStream<string, string>} */
  const commands = new TransformStream();
  const writer = commands.writable.getWriter();
  /** @param {string} command */
  const send = (command) => void writer.write(`${command}\n`).catch(() => {}); // It has ended.

  /** @type {Record<string, (text: string) => void>} */
  const reports = {
    picture: (json) => picture.update(JSON.parse(json)),
    joined: () => panel.joined(),
    refused: (notice) => panel.refused(notice),
    heard: (line) => panel.heard(line),
    left: (reason) => panel.left(reason),
    problem: showPassing,
  };
  const stdout = lines((line) => {
    const space = line.indexOf(" ");
    reports[line.slice(0, space)](line.slice(space + 1));
  });

  const slider = byId("crowd", HTMLInputElement);
  const resize = () => send(`crowd ${slider.value}`);
  slider.addEventListener("input", resize, { signal });
  byId("wake").addEventListener("click", () => send("wake"), { signal });
  resize();
  panel.connect(send);

  const args = ["--chat", chat, "--echo", echo];
  const status = await run("/tab.wasm", { bridge, args, stdin: commands.readable, stdout }, signal);
  throw new Error(`the program ended with status ${status}`);
}

/**
 * @param {Addresses} addresses
 * @param {AbortSignal} signal
 */
export async function runEchoServer({ bridge }, signal) {
  const stdout = lines((line) => showCommand("echo-command", line.replace("listening on ", "")));
  const options = { bridge, args: ["--listen", "127.0.0.1:0"], stdout, stderr: lines(showPassing) };
  while (!signal.aborted) {
    await run("/echo.wasm", options, signal);
    if (!signal.aborted) showCommand("echo-command");
    await pause(RESTART_MS);
  }
}
