// Calls between a page and its program. `backends/browser/imports.hpp` documents the messages.
import { WOULD_BLOCK } from "./readiness.js";
import { pack, unpack } from "./values.js";

/** @import { Packed, Value } from "./values.js" */

/**
 * @typedef {{ signal?: AbortSignal }} CallOptions
 * @typedef {Record<string, (...args: any[]) => Value | void | Promise<Value | void>>} Functions
 * @typedef {{ kind: number, bytes: Uint8Array }} Put
 *
 * @typedef {object} Port The page's end of one call.
 * @property {Packed[]} inbox For the program to take.
 * @property {Put[]} outbox What it has put so far.
 * @property {(message: Put[]) => void} onMessage
 * @property {(why: Error) => void} onClose
 * @property {string} [name]
 * @property {boolean} [isAborted]
 * @property {number} [handle] Once the program has it.
 */

/** @param {Put[]} message */
const unpackAll = (message) => message.map(({ kind, bytes }) => unpack(kind, bytes));

/**
 * Takes the options from the end of the arguments.
 * @type {(args: unknown[]) => AbortSignal | undefined}
 */
function takeSignal(args) {
  const last = args.at(-1);
  if (last instanceof AbortSignal) return /** @type {AbortSignal} */ (args.pop());
  const isOptions =
    last?.constructor === Object && Object.keys(last).every((key) => key === "signal");
  return isOptions ? /** @type {CallOptions} */ (args.pop()).signal : undefined;
}

export class Calls {
  /** @type {Set<Port>} The page's calls that the program has not accepted yet, the oldest first. */
  #waiting = new Set();
  /** @type {Map<number, Port>} */
  #ports = new Map();
  /** @type {Set<number>} */
  #listeners = new Set();
  /** @type {Error | undefined} */
  #ending;
  #guest;
  #handles;
  #functions;

  /**
   * @param {import("./guest.js").Guest} guest
   * @param {import("./handles.js").Handles} handles
   * @param {Functions} functions
   */
  constructor(guest, handles, functions) {
    this.#guest = guest;
    this.#handles = handles;
    this.#functions = functions;
  }

  /** @type {(name: string, args: unknown[]) => Promise<any>} */
  async callProgram(name, args) {
    const signal = takeSignal(args);
    signal?.throwIfAborted();
    if (this.#ending) throw this.#ending;
    /** @type {Port} */
    const port = { name, inbox: args.map(pack), outbox: [], onMessage() {}, onClose() {} };
    const abort = () => {
      port.onClose(signal?.reason);
      port.isAborted = true;
      if (!this.#waiting.delete(port)) this.#send(port, []);
    };
    signal?.addEventListener("abort", abort);
    this.#waiting.add(port);
    for (const handle of this.#listeners) this.#handles.markReadable(handle);
    /** @type {Promise<Put[]>} */
    const answer = new Promise((onMessage, onClose) => Object.assign(port, { onMessage, onClose }));
    const [hasSucceeded, result] = unpackAll(
      await answer.finally(() => signal?.removeEventListener("abort", abort)),
    );
    if (!hasSucceeded) throw new Error(String(result));
    return result;
  }

  /** @param {Error} why Rejects the page's calls, from now on. */
  closeAll(why) {
    this.#ending = why;
    for (const port of [...this.#waiting, ...this.#ports.values()]) port.onClose(why);
    this.#waiting.clear();
    this.#ports.clear();
  }

  /** @returns {Record<string, (...args: number[]) => number | void>} */
  imports() {
    const guest = this.#guest;
    const portOf = (/** @type {number} */ handle) => /** @type {Port} */ (this.#ports.get(handle));
    return {
      listen_for_calls: () => {
        const handle = this.#handles.openLocal(() => this.#listeners.delete(handle));
        this.#listeners.add(handle);
        return handle;
      },
      accept_call: () => {
        const [port] = this.#waiting;
        if (!port) return guest.outcome(WOULD_BLOCK);
        this.#waiting.delete(port);
        guest.outcome(port.name ?? "");
        return this.#open(port);
      },
      open_call: () => this.#open(this.#portToPage()),
      count_values: (handle) => portOf(handle).inbox.length,
      is_aborted: (handle) => Number(portOf(handle).isAborted ?? false),
      peek_value: (handle, into) => {
        const [{ kind, number }] = portOf(handle).inbox;
        guest.view.setFloat64(into >>> 0, number, true);
        return kind;
      },
      take_value: (handle, into) => {
        const { bytes } = /** @type {Packed} */ (portOf(handle).inbox.shift());
        guest.bytes(into, bytes.length).set(bytes);
      },
      put_value: (handle, kind, from, size) =>
        void portOf(handle).outbox.push({ kind, bytes: guest.bytes(from, size).slice() }),
      send_message: (handle) => portOf(handle).onMessage(portOf(handle).outbox.splice(0)),
    };
  }

  /** @param {Port} port */
  #open(port) {
    const handle = this.#handles.openLocal(() => {
      this.#ports.delete(handle);
      port.onClose(new DOMException("the program has given the call up", "AbortError"));
    });
    this.#ports.set(handle, Object.assign(port, { handle }));
    return handle;
  }

  /** @type {(port: Port, values: unknown[]) => void} */
  #send(port, values) {
    port.inbox.push(...values.map(pack));
    if (port.handle && this.#ports.get(port.handle) === port)
      this.#handles.markReadable(port.handle);
  }

  #portToPage() {
    const lifetime = new AbortController();
    let isSettled = false;
    /** @param {Put[]} message */
    const run = async (message) => {
      await null; // Not under the program's frames.
      const [name, ...args] = /** @type {[string, ...Value[]]} */ (unpackAll(message));
      if (!Object.hasOwn(this.#functions, name))
        return [null, "its `functions` have none of that name"];
      return [true, await this.#functions[name](...args, { signal: lifetime.signal })];
    };
    /** @type {Port} */
    const port = {
      inbox: [],
      outbox: [],
      onMessage: (message) =>
        void run(message)
          .finally(() => (isSettled = true))
          .then((answer) => this.#send(port, answer))
          .catch((error) => this.#send(port, [false, String(error)])),
      // Its listeners must not run under the program's frames either.
      onClose: (why) => isSettled || queueMicrotask(() => lifetime.abort(why)),
    };
    return port;
  }
}
