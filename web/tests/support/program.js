import { WebSocket } from "ws";
import {
  BridgeClient,
  NetError,
  READABLE,
  WOULD_BLOCK,
  WRITABLE,
} from "../../host/bridge-client.js";

/** Throws a call's result if it is an error. */
export function check(result) {
  if (result instanceof NetError) throw result;
  return result;
}

/**
 * Drives a client as the runtime does: try, wait for an edge on would-block, retry.
 * A missed edge therefore hangs a test.
 */
export class Program {
  #waiters = { [READABLE]: new Map(), [WRITABLE]: new Map() };

  constructor(url, options) {
    const onReady = (handle, events) => {
      for (const event of [READABLE, WRITABLE]) {
        if (events & event) this.#waiters[event].get(handle)?.();
      }
    };
    this.client = new BridgeClient({ url, WebSocket, onReady, ...options });
  }

  async retry(handle, event, attempt) {
    for (;;) {
      const result = attempt();
      if (result !== WOULD_BLOCK) return check(result);
      await new Promise((resolve) => this.#waiters[event].set(handle, resolve));
    }
  }

  async opened(handle) {
    await this.retry(check(handle), WRITABLE, () => this.client.openResult(handle));
    return handle;
  }

  dial(port, host = "127.0.0.1") {
    return this.opened(this.client.dial(host, port));
  }

  async listen({ port = 0, host = "127.0.0.1", backlog } = {}) {
    const listener = await this.opened(this.client.listen(host, port, backlog));
    return { listener, port: this.client.localAddress(listener).port };
  }

  accept(listener) {
    return this.retry(listener, READABLE, () => this.client.accept(listener));
  }

  resolve(name) {
    const handle = check(this.client.resolve(name));
    return this.retry(handle, READABLE, () => this.client.resolveResult(handle));
  }

  read(handle, into = new Uint8Array(1)) {
    return this.retry(handle, READABLE, () => this.client.read(handle, into));
  }

  async readToEnd(handle, chunkBytes = 64 * 1024) {
    const chunks = [];
    const chunk = new Uint8Array(chunkBytes);
    for (let count; (count = await this.read(handle, chunk)) > 0;) {
      chunks.push(chunk.slice(0, count));
    }
    return Buffer.concat(chunks);
  }

  async writeAll(handle, bytes) {
    for (let sent = 0; sent < bytes.length;) {
      const rest = bytes.subarray(sent);
      sent += await this.retry(handle, WRITABLE, () => this.client.write(handle, rest));
    }
  }

  /** Sends `text` and an end of stream, and returns the whole reply. */
  async exchange(port, text, host) {
    const handle = await this.dial(port, host);
    await this.writeAll(handle, Buffer.from(text));
    check(this.client.shutdown(handle));
    const reply = await this.readToEnd(handle, 1024);
    await this.client.close(handle);
    return reply.toString();
  }

  /** Returns once the bridge has answered a request, and so has handled all earlier frames. */
  async roundTrip() {
    await this.client.close(this.client.resolve("!"));
  }
}
