// Runs the page's programs for as long as the demo's servers are there, and again when they are back.

import { setNotice, settlePassing } from "./banner.js";
import { ChatPanel } from "./chat.js";
import { byId, showCommand } from "./elements.js";
import { Picture } from "./picture.js";
import { runEchoServer, runTab } from "./programs.js";
import { watchServers } from "./servers.js";

const NOTICES = {
  starting: "The demo is starting its servers…",
  silent: "The demo is not answering. If it is paused, this page will carry on when it does.",
  stopped: `The demo has stopped. Run ./dev demo web --port ${location.port || 80} again, and this page will reconnect by itself.`,
};

const panel = new ChatPanel();
const picture = new Picture();

/** @type {{ key: string, lifetime: AbortController } | undefined} The programs that are running. */
let running;

/** @param {import("./servers.js").Addresses} addresses */
function connect(addresses) {
  const key = JSON.stringify(addresses);
  if (running?.key === key) return;
  disconnect();
  running = { key, lifetime: new AbortController() };
  const { signal } = running.lifetime;
  /** @param {Error} error */
  const showFailure = (error) => signal.aborted || setNotice("program", error.message);
  setNotice("program", "");
  setNotice("passing", "");
  settlePassing(false);
  showCommand("chat-command", addresses.chat);
  runTab(addresses, { panel, picture }, signal).catch((error) => {
    showFailure(error);
    if (!signal.aborted) panel.disconnect();
  });
  runEchoServer(addresses, signal).catch(showFailure);
}

function disconnect() {
  running?.lifetime.abort();
  running = undefined;
  panel.disconnect();
  picture.clear();
  showCommand("chat-command");
  showCommand("echo-command");
}

const slider = byId("crowd", HTMLInputElement);
const showCrowd = () =>
  (byId("crowd-size").textContent = slider.valueAsNumber.toLocaleString("en"));
slider.oninput = showCrowd;
showCrowd();

// A page that the Back button brings out of the browser's cache has lost its connections.
addEventListener("pagehide", ({ persisted }) => persisted && disconnect());

for await (const sighting of watchServers()) {
  if (typeof sighting !== "string") connect(sighting);
  else if (sighting !== "silent") disconnect();
  setNotice("demo", typeof sighting === "string" ? NOTICES[sighting] : "");
  settlePassing(typeof sighting !== "string");
}
