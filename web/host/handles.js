import { nextId } from "../bridge/protocol/ids.js";
import { BridgeClient, HUNG_UP, NetError, READABLE, WOULD_BLOCK } from "./bridge-client.js";
import { Input } from "./input.js";

/** @import { Address } from "../bridge/protocol/frames.js" */

const EVENT_BYTES = 8;

/** @param {Address} address */
const toText = ({ host, port }) => (host.includes(":") ? `[${host}]:${port} ` : `${host}:${port} `);

/** A program's sockets and standard input. `backends/browser/imports.hpp` documents the calls. */
export class Handles {
  /** @type {Map<number, number>} The address of each open handle's `PollDesc`. */
  #descs = new Map();
  /** @type {Map<number, number>} The events that the program has not taken yet. */
  #events = new Map();
  /** @type {Map<number, () => void>} What closing each does. These are even, and the client's handles are odd. */
  #locals = new Map();
  #lastLocal = 0;
  /** @type {Set<number>} */
  #inputHandles = new Set();
  #onReady;
  #guest;
  #client;
  #input;

  /**
   * @param {import("./guest.js").Guest} guest
   * @param {Pick<import("./bridge-client.js").BridgeClientOptions, "url" | "WebSocket">
   *   & { stdin?: ReadableStream<Uint8Array | string>, onEvent: () => void }} options
   */
  constructor(guest, { url, WebSocket, stdin, onEvent }) {
    /** @type {(handle: number, events: number) => void} */
    const onReady = (handle, events) => {
      this.#events.set(handle, (this.#events.get(handle) ?? 0) | events);
      onEvent();
    };
    this.#onReady = onReady;
    this.#guest = guest;
    this.#client = new BridgeClient({ url, WebSocket, onReady });
    this.#input = new Input(stdin, () => {
      for (const handle of this.#inputHandles) onReady(handle, READABLE | HUNG_UP);
    });
  }

  /**
   * Gives a handle for something that needs no bridge.
   * @param {() => void} onClose
   */
  openLocal(onClose) {
    this.#lastLocal = nextId(this.#lastLocal, this.#locals);
    this.#locals.set(this.#lastLocal, onClose);
    return this.#lastLocal;
  }

  /** @param {number} handle */
  markReadable(handle) {
    this.#onReady(handle, READABLE);
  }

  /**
   * @param {number} patienceMs How long to wait for the bridge to deliver what was written.
   * @param {{ reset: boolean }} options
   */
  closeAll(patienceMs, options) {
    this.#input.cancel();
    return this.#client.disconnect(patienceMs, options);
  }

  /** @returns {Record<string, (...args: number[]) => number | void>} */
  imports() {
    const guest = this.#guest;
    const client = this.#client;
    /** @param {Address | NetError} result */
    const address = (result) => guest.outcome(result instanceof NetError ? result : toText(result));
    return {
      watch: (handle, desc) => void this.#descs.set(handle, desc),
      take_events: (into, capacity) => this.#takeEvents(into, capacity),
      close: (handle, resets) => {
        this.#descs.delete(handle);
        this.#events.delete(handle);
        if (handle % 2 === 1) return void client.close(handle, { reset: resets !== 0 });
        this.#locals.get(handle)?.();
        this.#locals.delete(handle);
      },
      dial: (ip, size, port) => guest.outcome(client.dial(guest.string(ip, size), port)),
      listen: (ip, size, port, backlog) =>
        guest.outcome(client.listen(guest.string(ip, size), port, backlog)),
      resolve: (name, size) => guest.outcome(client.resolve(guest.string(name, size))),
      open_result: (handle) => guest.outcome(client.openResult(handle)),
      resolve_result: (handle) => {
        const hosts = client.resolveResult(handle);
        if (hosts instanceof NetError) return guest.outcome(hosts);
        return guest.outcome(hosts.map((host) => toText({ host, port: 0 })).join(""));
      },
      local_address: (handle) => address(client.localAddress(handle)),
      peer_address: (handle) => address(client.peerAddress(handle)),
      accept: (handle) => guest.outcome(client.accept(handle)),
      read: (handle, into, size) => {
        const bytes = guest.bytes(into, size);
        const isInput = this.#inputHandles.has(handle);
        return guest.outcome(isInput ? this.#input.read(bytes) : client.read(handle, bytes));
      },
      check_readable: (handle) => {
        const found = this.#inputHandles.has(handle)
          ? this.#input.poll()
          : client.isReadable(handle);
        return guest.outcome(found instanceof NetError ? found : found ? 0 : WOULD_BLOCK);
      },
      hang_up: (handle) =>
        guest.outcome(
          this.#inputHandles.has(handle) ? this.#input.hangUp() : client.hangUp(handle),
        ),
      write: (handle, from, size) => guest.outcome(client.write(handle, guest.bytes(from, size))),
      shutdown: (handle) => guest.outcome(client.shutdown(handle)),
      set_no_delay: (handle, on) => guest.outcome(client.setOptions(handle, { noDelay: on !== 0 })),
      set_keep_alive: (handle, keepAliveSeconds) =>
        guest.outcome(client.setOptions(handle, { keepAliveSeconds })),
      open_input: () => {
        const handle = this.openLocal(() => this.#inputHandles.delete(handle));
        this.#inputHandles.add(handle);
        return handle;
      },
    };
  }

  /**
   * @param {number} into
   * @param {number} capacity
   */
  #takeEvents(into, capacity) {
    const { view } = this.#guest;
    let count = 0;
    for (const [handle, events] of this.#events) {
      if (count === capacity) break;
      const place = (into >>> 0) + count++ * EVENT_BYTES;
      view.setUint32(place, /** @type {number} */ (this.#descs.get(handle)), true);
      view.setUint32(place + 4, events, true);
      this.#events.delete(handle);
    }
    return count;
  }
}
