// Starts a Polder program in a page, a worker or Node.js. docs/browser.md is the manual.

import { Alarm } from "./alarm.js";
import { Calls } from "./calls.js";
import { explainCrash, findSourceMap } from "./crash.js";
import { fileImports } from "./file-imports.js";
import { memoryFileSystem, withFiles } from "./file-system.js";
import { Guest } from "./guest.js";
import { Handles } from "./handles.js";
import { Exit, libcImports, missingImport } from "./libc-imports.js";
import { lines } from "./lines.js";

export { lines };
export { memoryFiles } from "./memory-files.js";

/**
 * @typedef {((bytes: Uint8Array) => void) & { end?: () => void }} Output Gets bytes that it may
 *   keep. `end` is called when the program ends.
 *
 * @typedef {object} StartOptions
 * @property {string} [bridge] The bridge's URL.
 * @property {string[]} [args] The arguments, without the program's name.
 * @property {string} [name] The program's name, for `argv[0]`.
 * @property {Record<string, string>} [env]
 * @property {ReadableStream<Uint8Array | string>} [stdin] Without it, standard input is empty.
 * @property {Output} [stdout] The default is the console, a line at a time.
 * @property {Output} [stderr]
 * @property {import("./file-imports.js").Files} [files] What `File` can read.
 * @property {import("./file-system.js").FileSystem} [fileSystem] For `run.js`, which has a disk.
 * @property {import("./calls.js").Functions} [functions] What `polder::page::call` can call. Each gets
 *   `{ signal }` after its arguments.
 * @property {() => Promise<import("./backtrace.js").SourceMap>} [sourceMap] Loads the map of a program
 *   that was built with `-g`, after a crash. The default fetches it from beside the program.
 * @property {WebAssembly.Imports} [imports] Functions that the program's own code imports.
 * @property {import("./link.js").LinkOptions["WebSocket"]} [WebSocket] Node.js 20 has no global.
 *
 * @typedef {import("./values.js").Value} Value
 * @typedef {import("./calls.js").CallOptions} CallOptions
 * @typedef {string | URL | BufferSource | WebAssembly.Module} Source
 */

const DEFAULT_BRIDGE = "ws://127.0.0.1:8765";

/** A peer that never reads would otherwise hold up `exited`. A bridge that lives on keeps trying. */
const LONGEST_DRAIN_MS = 10_000;

const MOST_FRAMES = 100;

/**
 * Loads a program, and starts its `main` on the event loop's next turn.
 * @param {Source} source A URL to fetch, the module's bytes, or the compiled module.
 * @param {StartOptions} [options]
 */
export async function start(source, options = {}) {
  const module = await compile(source);
  return Program.launch(module, { sourceMap: findSourceMap(module, source), ...options });
}

/** @param {Source} source */
async function compile(source) {
  if (source instanceof WebAssembly.Module) return source;
  if (typeof source !== "string" && !(source instanceof URL)) return WebAssembly.compile(source);
  const response = await fetch(source);
  if (!response.ok) throw new Error(`cannot load ${source}: HTTP status ${response.status}`);
  // Only streaming tells a debugger the URL. It fails on servers that do not know the type of a .wasm file.
  if (response.headers.get("Content-Type") === "application/wasm")
    return WebAssembly.compileStreaming(response);
  return WebAssembly.compile(await response.arrayBuffer());
}

/** A running program. */
export class Program {
  /**
   * The exit status, once what the program wrote to its sockets has been delivered, or left to
   * the bridge after 10 s. It is null after `stop`, and rejects if the program traps, as it does in
   * `abort`.
   * @type {Promise<number | null>}
   */
  exited;
  /**
   * The functions that the program gives to `polder::page::serve`. The last argument may be
   * `{ signal }`. A call waits until the program serves, and rejects once it has ended.
   * @type {Readonly<Record<string, (...args: (Value | CallOptions | AbortSignal)[]) => Promise<any>>>}
   */
  exports = new Proxy(
    {},
    {
      // With a `then`, it would pass for a promise.
      get: (_, name) =>
        typeof name === "string" && name !== "then"
          ? (/** @type {unknown[]} */ ...args) => this.#calls.callProgram(name, args)
          : undefined,
    },
  );
  /** @type {(outcome: Promise<number | null>) => void} */
  #settle = () => {};
  /** @type {"new" | "parked" | "running" | "ended"} */
  #state = "new";
  #guest = new Guest();
  #alarm = new Alarm(() => this.#resume());
  /** @type {Record<string, any>} */
  #exports = {};
  #handles;
  #calls;
  #sourceMap;
  #files;
  #outputs;

  /**
   * Use `start`.
   * @param {WebAssembly.Module} module
   * @param {StartOptions} options
   */
  static async launch(module, options) {
    if (!WebAssembly.Module.exports(module).some(({ name }) => name === "polder_run")) {
      throw new Error("this is not a Polder program for the web: build it with polder_program()");
    }
    const program = new Program(options);
    const { exports } = await WebAssembly.instantiate(module, program.#imports(module, options));
    program.#exports = exports;
    program.#guest.memory = /** @type {WebAssembly.Memory} */ (exports.memory);
    program.#alarm.set(0);
    return program;
  }

  /** @param {StartOptions} options */
  constructor({
    bridge = DEFAULT_BRIDGE,
    WebSocket,
    stdin,
    stdout,
    stderr,
    files,
    functions = {},
    sourceMap,
  }) {
    this.exited = new Promise((resolve) => (this.#settle = resolve));
    const onEvent = () => this.#alarm.set(0);
    this.#handles = new Handles(this.#guest, { url: bridge, WebSocket, stdin, onEvent });
    this.#calls = new Calls(this.#guest, this.#handles, functions);
    this.#sourceMap = sourceMap;
    this.#files = fileImports(this.#guest, files);
    /** @type {Output[]} */
    this.#outputs = [stdout ?? lines(console.log), stderr ?? lines(console.error)];
  }

  /**
   * Calls a function that the program exports. It runs outside any fiber, so it must not wait.
   * @param {string} name
   * @param {(number | bigint)[]} args
   */
  call(name, ...args) {
    if (this.#state === "new") this.#resume(); // Its constructors have yet to run.
    if (this.#state !== "parked")
      throw new Error(`cannot call ${name}: the program is ${this.#state}`);
    if (typeof this.#exports[name] !== "function")
      throw new Error(`the program exports no ${name}`);
    this.#alarm.set(0); // It may make a fiber ready.
    return this.#enter(() => this.#exports[name](...args));
  }

  /** Ends the program where it stands, and resets the streams that it has not closed. */
  stop() {
    // An output callback may be the caller, with the program's frames still below it.
    if (this.#state === "running") queueMicrotask(() => this.stop());
    else this.#end(() => null, { reset: true });
    return this.exited;
  }

  #resume() {
    const timeout = this.#enter(this.#exports.polder_run);
    if (this.#state === "parked") this.#alarm.set(timeout);
  }

  /** @param {() => any} run */
  #enter(run) {
    this.#state = "running";
    const { stackTraceLimit } = Error; // V8 keeps only ten frames.
    if (this.#sourceMap) Error.stackTraceLimit = MOST_FRAMES;
    try {
      const result = run();
      this.#state = "parked";
      return result;
    } catch (error) {
      if (error instanceof Exit) return this.#end(() => error.status, { reset: false });
      const explained = explainCrash(error, this.#exports, this.#sourceMap);
      return this.#end(() => explained.then(() => Promise.reject(error)), {
        reset: true,
        cause: error,
      });
    } finally {
      if (this.#sourceMap) Error.stackTraceLimit = stackTraceLimit;
    }
  }

  /**
   * @param {() => number | null | Promise<never>} outcome
   * @param {{ reset: boolean, cause?: unknown }} closing A program that is cut short leaves its streams cut short.
   */
  #end(outcome, { reset, cause }) {
    if (this.#state === "ended") return;
    this.#state = "ended";
    this.#alarm.dispose();
    this.#files.closeAll();
    this.#calls.closeAll(new Error(`the program has ${cause ? "crashed" : "ended"}`, { cause }));
    this.#settle(this.#handles.closeAll(LONGEST_DRAIN_MS, { reset }).then(outcome));
    for (const output of this.#outputs) output.end?.();
  }

  /**
   * @param {WebAssembly.Module} module
   * @param {StartOptions} options
   */
  #imports(
    module,
    { name = "program", args = [], env = {}, imports: own = {}, files, fileSystem },
  ) {
    const libc = libcImports(this.#guest, { args: [name, ...args], env, outputs: this.#outputs });
    // Only wasi-libc, which the programs of polder-cc have, asks for folders.
    if (WebAssembly.Module.imports(module).some((each) => each.name === "fd_prestat_get")) {
      const calls = (fileSystem ?? memoryFileSystem(files))(this.#guest);
      libc.wasi_snapshot_preview1 = withFiles(this.#guest, libc.wasi_snapshot_preview1, calls);
    }
    /** @type {WebAssembly.Imports} */
    const provided = {
      ...libc,
      polder: {
        ...this.#guest.imports(),
        ...this.#handles.imports(),
        ...this.#calls.imports(),
        ...this.#files.imports,
      },
    };
    /** @type {WebAssembly.Imports} */
    const imports = {};
    for (const { module: from, name } of WebAssembly.Module.imports(module)) {
      imports[from] ??= {};
      imports[from][name] =
        own[from]?.[name] ?? provided[from]?.[name] ?? missingImport(from, name);
    }
    return imports;
  }
}
