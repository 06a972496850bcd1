import { NetError } from "../bridge/protocol/errors.js";
import { nextId } from "../bridge/protocol/ids.js";

/**
 * @typedef {object} OpenFile
 * @property {number} size
 * @property {number} modified As `Date.now` gives it.
 * @property {boolean} isDirectory
 * @property {(offset: number, into: Uint8Array) => number} read Gives the count.
 * @property {() => void} [close]
 *
 * @typedef {(path: string, root?: string) => OpenFile | undefined} Files Opens a file for reading,
 *   or throws an error with a `code` such as `ENOENT`. With a `root`, `path` is relative to it and
 *   must not leave it. It gives nothing for a path that is outside what it supplies.
 */

/**
 * The calls behind `File`. `backends/browser/imports.hpp` documents them.
 * @param {import("./guest.js").Guest} guest
 * @param {Files | undefined} files
 */
export function fileImports(guest, files) {
  /** @type {Map<number, OpenFile>} */
  const open = new Map();
  let lastHandle = -1;

  /** @param {() => number} call */
  function attempt(call) {
    try {
      return call();
    } catch (error) {
      return guest.outcome(/** @type {Error} */ (error));
    }
  }

  /** @type {Record<string, (...args: number[]) => number | void>} */
  const imports = {
    open_file: (root, rootSize, path, pathSize, facts) =>
      attempt(() => {
        const file = files?.(
          guest.string(path, pathSize),
          guest.string(root, rootSize) || undefined,
        );
        if (!file) return 0;
        guest.view.setFloat64(facts >>> 0, file.size, true);
        guest.view.setFloat64((facts >>> 0) + 8, file.modified, true);
        guest.setWord(facts + 16, Number(file.isDirectory));
        open.set((lastHandle = nextId(lastHandle, open)), file);
        return lastHandle;
      }),
    read_file: (handle, offset, into, size) =>
      attempt(() =>
        /** @type {OpenFile} */ (open.get(handle)).read(offset, guest.bytes(into, size)),
      ),
    close_file(handle) {
      open.get(handle)?.close?.();
      open.delete(handle);
    },
  };
  return { imports, closeAll: () => open.forEach((_, handle) => imports.close_file(handle)) };
}

/** The error for a path that leaves its root. */
export const outsideRoot = () => new NetError("EACCES", "the path leads outside the root");
