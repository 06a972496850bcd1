import { byId } from "./elements.js";

/** Longer than a connection waits before it tries again, so a lasting problem stays up. */
const PASSING_MS = 5000;

/** What is wrong at the moment, by its source. An empty text says that all is well there. */
const notices = { program: "", demo: "", chat: "", passing: "" };

/** @type {ReturnType<typeof setTimeout> | undefined} */
let passingTimer;
let unsettled = "";

/**
 * @param {keyof typeof notices} source
 * @param {string} text
 */
export function setNotice(source, text) {
  notices[source] = text;
  // While the demo is away, connections that fail are no news.
  const { program, demo, chat, passing } = notices;
  const shown = [program, chat, demo || passing].filter(Boolean).join("\n");
  const banner = byId("problem");
  // A screen reader speaks every change of an alert.
  if (banner.textContent !== shown) Object.assign(banner, { textContent: shown, hidden: !shown });
}

/**
 * It waits for `settlePassing`, since the cause may be that the demo has stopped.
 * @param {string} text
 */
export function showPassing(text) {
  unsettled = text;
}

/** @param {boolean} isDemoUp */
export function settlePassing(isDemoUp) {
  const text = isDemoUp ? unsettled : "";
  unsettled = "";
  if (!text) return;
  setNotice("passing", text);
  clearTimeout(passingTimer);
  passingTimer = setTimeout(() => setNotice("passing", ""), PASSING_MS);
}
