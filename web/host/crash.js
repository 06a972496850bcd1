// Puts the fiber's name and the source lines into the error of a trap.
import { describeCrash, rowsAt } from "./backtrace.js";

/** @typedef {() => Promise<import("./backtrace.js").SourceMap>} MapLoader */

const PATIENCE_MS = 10_000;

/**
 * @param {WebAssembly.Module} module
 * @param {unknown} source Where it came from.
 * @returns {MapLoader | undefined}
 */
export function findSourceMap(module, source) {
  const [section] = WebAssembly.Module.customSections(module, "sourceMappingURL");
  if (!section) return undefined;
  const bytes = new Uint8Array(section);
  const name = new TextDecoder().decode(bytes.subarray(bytes[0] < 128 ? 1 : 2)); // After its length.
  return async () => {
    const isUrl = typeof source === "string" || source instanceof URL;
    const url = new URL(name, new Request(isUrl ? source : ".").url);
    const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!response.ok) throw new Error(`cannot load ${url}: HTTP status ${response.status}`);
    const map = await response.json();
    if (!name.endsWith(map.x_polder.id)) throw new Error(`${url} is from another link`);
    return map;
  };
}

/** @type {(error: unknown, exports: WebAssembly.Exports, loadMap?: MapLoader) => Promise<void>} */
export async function explainCrash(error, exports, loadMap) {
  if (!(error instanceof Error)) return;
  // V8 starts with the message, and Firefox does not.
  let rows = (error.stack ?? "").replace(`${error}\n`, "").split("\n");
  try {
    const lines = (await loadMap?.().catch((why) => void rows.push(`No source lines: ${why}`)))
      ?.x_polder;
    const { fiber, exception } = describeCrash(exports, lines);
    if (error instanceof WebAssembly.RuntimeError) error.message += fiber;
    rows = rows.flatMap((row) => {
      const offset = Number(row.match(/wasm-function\[\d+\]:(0x[\da-f]+)/)?.[1]);
      const found = lines ? rowsAt(lines, offset) : [];
      return found.length > 0 ? found : row;
    });
    error.stack = [String(error), ...rows, ...exception].join("\n");
  } catch {
    // The program is too broken to answer, and the error stays as it was.
  }
}
