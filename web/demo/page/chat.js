import { byId, make } from "./elements.js";

const MOST_LINES = 500;

/** The room's log and its two forms. */
export class ChatPanel {
  #log = byId("log");
  #name = byId("name", HTMLInputElement);
  #text = byId("text", HTMLInputElement);
  /** @type {string[]} Lines wait for the next frame, so that a flood costs one layout. */
  #pending = [];

  /** @param {(command: string) => void} send */
  constructor(send) {
    byId("join").onsubmit = (event) => {
      event.preventDefault();
      if (this.#name.value.trim()) send(`join ${this.#name.value.trim()}`);
    };
    byId("say").onsubmit = (event) => {
      event.preventDefault();
      if (this.#text.value.trim()) send(`say ${this.#text.value}`);
      this.#text.value = "";
    };
  }

  /** @param {boolean} isSeated */
  setSeated(isSeated) {
    byId("join").hidden = isSeated;
    byId("say").hidden = !isSeated;
    if (isSeated) this.#text.focus();
  }

  /** @param {string} line `NAME: TEXT`, or `* NOTICE`. */
  show(line) {
    if (this.#pending.push(line) === 1) requestAnimationFrame(() => this.#flush());
    if (this.#pending.length > MOST_LINES) this.#pending.shift();
  }

  #flush() {
    const log = this.#log;
    const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
    log.append(...this.#pending.splice(0).map(toItem));
    while (log.childElementCount > MOST_LINES) log.firstElementChild?.remove();
    if (isAtEnd) log.scrollTop = log.scrollHeight;
  }
}

/** @param {string} line */
function toItem(line) {
  const colon = line.indexOf(": ");
  if (line.startsWith("* ") || colon === -1) return make("li", "notice", line);
  const name = line.slice(0, colon);
  const speaker = make("bdi", "", name);
  const hue = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 0);
  speaker.style.setProperty("--hue", String(hue));
  return make("li", "", speaker, line.slice(colon));
}
