// Starts two C++ programs in this tab, `examples/web/tab.cpp` and the unchanged `examples/echo.cpp`,
// and joins the first to the page.

import { lines, start } from "../../host/polder.js";
import { ChatPanel } from "./chat.js";
import { byId } from "./elements.js";
import { Picture } from "./picture.js";

/** Longer than a connection waits before it tries again, so a lasting problem stays up. */
const PROBLEM_MS = 5000;

/** @type {string[]} Why programs have ended. These stay up, whatever follows from them. */
const failures = [];

/** @type {ReturnType<typeof setTimeout> | undefined} */
let problemTimer;

/** @param {string[]} texts */
function showBanner(texts) {
  Object.assign(byId("problem"), { textContent: texts.join("\n"), hidden: texts.length === 0 });
}

/** @param {string} text */
function showProblem(text) {
  showBanner([...failures, text]);
  clearTimeout(problemTimer);
  problemTimer = setTimeout(() => showBanner(failures), PROBLEM_MS);
}

/** @param {unknown} error */
function showFailure(error) {
  failures.push(/** @type {Error} */ (error).message);
  showBanner(failures);
}

/** @type {(id: string, address: string) => void} */
const showCommand = (id, address) => {
  byId(id).textContent = `nc ${address.replace(":", " ")}`;
};

/** @param {{ bridge: string, chat: string, echo: string }} addresses */
async function runTab({ bridge, chat, echo }) {
  /** @type {TransformStream<string, string>} */
  const commands = new TransformStream();
  const writer = commands.writable.getWriter();
  /** @param {string} command */
  const send = (command) =>
    writer.write(`${command}\n`).catch(() => showProblem("the program has ended"));

  const panel = new ChatPanel(send);
  const picture = new Picture();
  /** @type {Record<string, (text: string) => void>} */
  const reports = {
    picture: (json) => picture.update(JSON.parse(json)),
    heard: (line) => panel.show(line),
    joined: () => panel.setSeated(true),
    left(reason) {
      panel.setSeated(false);
      panel.show(`* you are out of the room: ${reason}`);
    },
    problem: showProblem,
  };

  const slider = byId("crowd", HTMLInputElement);
  const resize = () => {
    byId("crowd-size").textContent = slider.valueAsNumber.toLocaleString("en");
    void send(`crowd ${slider.value}`);
  };
  slider.oninput = resize;
  resize();
  byId("wake").onclick = () => send("wake");

  const program = await start("/tab.wasm", {
    bridge,
    args: ["--chat", chat, "--echo", echo],
    stdin: commands.readable,
    stdout: lines((line) => {
      const space = line.indexOf(" ");
      reports[line.slice(0, space)](line.slice(space + 1));
    }),
  });
  throw new Error(`the program ended with status ${await program.exited}`);
}

/** @param {string} bridge */
async function runEchoServer(bridge) {
  const program = await start("/echo.wasm", {
    bridge,
    args: ["--listen", "127.0.0.1:0"],
    stdout: lines((line) => showCommand("echo-command", line.replace("listening on ", ""))),
    stderr: lines(showProblem),
  });
  await program.exited;
  byId("echo-command").textContent = "stopped; reload the page to start it again";
}

try {
  const addresses = await (await fetch("/addresses.json")).json();
  showCommand("chat-command", addresses.chat);
  runTab(addresses).catch(showFailure);
  runEchoServer(addresses.bridge).catch(showFailure);
} catch (error) {
  showFailure(error);
}
