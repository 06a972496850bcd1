import { setNotice } from "./banner.js";
import { byId } from "./elements.js";
import { Log } from "./log.js";

/** How long the server may take to answer before the user is told. */
const PATIENCE_MS = 3000;

const LONGEST_LINE_BYTES = 4096;

/**
 * Gives nothing for a line that the server would refuse, and says why beside the field.
 * @param {HTMLInputElement} input
 * @param {string} whenBlank
 */
function typedInto(input, whenBlank = "") {
  // The server would drop control characters, and a line of nothing else would never come back.
  const text = input.value.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, " ").trim();
  const excess = new TextEncoder().encode(text).length - LONGEST_LINE_BYTES;
  const tooLong = `A line has at most ${LONGEST_LINE_BYTES} bytes, and this has ${excess} more.`;
  input.setCustomValidity(excess > 0 ? tooLong : text ? "" : whenBlank);
  input.oninput = () => input.setCustomValidity("");
  return input.reportValidity() ? text : "";
}

/** @param {string} text */
const quoted = (text) => `“${text.replace(/^(.{40}).+/su, "$1…")}”`;

/** The room's two forms, and the user's seat, which is taken again when the servers come back. */
export class ChatPanel {
  #log = new Log();
  #nameInput = byId("name", HTMLInputElement);
  #textInput = byId("text", HTMLInputElement);
  /** @type {"out" | "joining" | "seated"} */
  #state = "out";
  /** The name that the user has, or wants. */
  #name = "";
  /** @type {string[]} Lines that were sent and have not come back yet. */
  #unheard = [];
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #silenceTimer;
  /** @type {((command: string) => void) | undefined} */
  #send;

  constructor() {
    byId("join").onsubmit = (event) => {
      event.preventDefault();
      if (this.#state !== "out") return;
      this.#name = typedInto(this.#nameInput, "Type a name.");
      this.#join();
    };
    byId("say").onsubmit = (event) => {
      event.preventDefault();
      this.#say(typedInto(this.#textInput));
      if (this.#textInput.validity.valid) this.#textInput.value = "";
      this.#textInput.focus();
    };
  }

  /** @param {(command: string) => void} send To a program that has just started. */
  connect(send) {
    this.#send = send;
    this.#join();
  }

  disconnect() {
    this.#send = undefined;
    if (this.#state !== "out") this.left("the connection to the demo has ended");
  }

  joined() {
    // A seat that is taken again unasked must not pull the user away from something else.
    const isFree = !document.activeElement?.closest(".controls");
    this.#enter("seated");
    if (isFree) this.#textInput.focus({ preventScroll: true });
  }

  /** @param {string} notice */
  refused(notice) {
    this.#name = "";
    this.#enter("out");
    this.#log.show(notice);
    this.#nameInput.focus();
  }

  /** @param {string} line */
  heard(line) {
    this.#log.show(line);
    if (!line.startsWith(`${this.#name}: `)) return;
    this.#unheard.shift();
    this.#awaitAnswer();
  }

  /** @param {string} reason */
  left(reason) {
    this.#log.show(`* you are out of the room: ${reason}`);
    for (const text of this.#unheard.splice(0)) this.#log.show(`* may not have arrived: ${text}`);
    this.#enter("out");
  }

  #join() {
    if (!this.#name || !this.#send) return;
    this.#send(`join ${this.#name}`);
    this.#enter("joining");
  }

  /** @param {string} text */
  #say(text) {
    if (!text) return;
    this.#send?.(`say ${text}`);
    this.#log.follow();
    if (this.#unheard.push(text) === 1) this.#awaitAnswer();
  }

  /** @param {"out" | "joining" | "seated"} state */
  #enter(state) {
    this.#state = state;
    byId("join").hidden = state === "seated";
    byId("say").hidden = state !== "seated";
    this.#awaitAnswer();
  }

  /** Starts afresh to wait for whatever the server owes. */
  #awaitAnswer() {
    clearTimeout(this.#silenceTimer);
    setNotice("chat", "");
    if (this.#state !== "joining" && this.#unheard.length === 0) return;
    const waiting = this.#state === "joining" ? "Your request to join" : quoted(this.#unheard[0]);
    const notice = `The chat server is not answering. ${waiting} is still on its way.`;
    this.#silenceTimer = setTimeout(() => setNotice("chat", notice), PATIENCE_MS);
  }
}
