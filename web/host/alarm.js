/** Longer timeouts overflow and fire at once. The runtime waits again if it is woken early. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/**
 * Calls back on the event loop, in a task of its own, so that the page can draw in between.
 *
 * The task is a message, not a timer: browsers hold nested timers to 4 ms, and those of a hidden
 * tab to a second. A timer only sends that message, which also keeps timers from nesting.
 */
export class Alarm {
  #isQueued = false;
  #isDisposed = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  /** @type {MessageChannel | undefined} */
  #channel;
  #ring;

  /** @param {() => void} callback */
  constructor(callback) {
    this.#ring = () => {
      this.#isQueued = false;
      if (!this.#isDisposed) callback();
    };
  }

  /**
   * Replaces the last timeout, unless the call is on its way already.
   * @param {number} milliseconds 0 means the loop's next turn, and `Infinity` never.
   */
  set(milliseconds) {
    if (this.#isQueued || this.#isDisposed) return;
    clearTimeout(this.#timer);
    if (milliseconds === 0) {
      this.#queue();
    } else if (milliseconds !== Infinity) {
      const timeout = Math.min(Math.ceil(milliseconds), LONGEST_TIMEOUT_MS);
      this.#timer = setTimeout(() => this.#queue(), timeout);
    }
  }

  dispose() {
    this.#isDisposed = true;
    clearTimeout(this.#timer);
    this.#channel?.port1.close();
  }

  #queue() {
    this.#isQueued = true;
    // Node.js would take a thousand messages in a row before it looked at its sockets.
    if (globalThis.process?.versions?.node) return void globalThis.setImmediate(this.#ring);
    this.#channel ??= new MessageChannel();
    this.#channel.port1.onmessage ??= this.#ring;
    this.#channel.port2.postMessage(null);
  }
}
