import { byId, make } from "./elements.js";

const MOST_LINES = 500;

/** The room's lines. It keeps the newest in view, unless its reader has scrolled back. */
export class Log {
  #list = byId("log");
  /** @type {string[]} Lines wait for the next frame, so that a flood costs one layout. */
  #pending = [];
  #isFollowing = true;
  #size = "";

  constructor() {
    const list = this.#list;
    const size = () => `${list.clientWidth}x${list.clientHeight}`;
    list.onscroll = () => {
      // A new size moves the lines as well, and that is not the reader's doing.
      if (size() !== this.#size) return;
      this.#isFollowing = list.scrollHeight - list.scrollTop - list.clientHeight < 20;
    };
    new ResizeObserver(() => {
      this.#size = size();
      if (this.#isFollowing) this.follow();
    }).observe(list);
  }

  /** @param {string} line `NAME: TEXT`, or `* NOTICE`. A name has neither a colon nor a star. */
  show(line) {
    if (this.#pending.push(line) === 1) requestAnimationFrame(() => this.#flush());
    if (this.#pending.length > MOST_LINES) this.#pending.shift();
  }

  follow() {
    this.#isFollowing = true;
    this.#list.scrollTop = this.#list.scrollHeight;
  }

  #flush() {
    const list = this.#list;
    list.append(...this.#pending.splice(0).map(toItem));
    while (list.childElementCount > MOST_LINES) list.firstElementChild?.remove();
    if (this.#isFollowing) this.follow();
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
  return make("li", "", speaker, ": ", make("bdi", "text", line.slice(colon + 2)));
}
