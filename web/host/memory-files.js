import { NetError } from "../bridge/protocol/errors.js";
import { outsideRoot } from "./file-imports.js";

/**
 * Read-only files for `start`, such as `{ "site/index.html": "<h1>Hello</h1>" }`. Directories
 * follow from the paths. The current directory is `/`.
 * @param {Record<string, Uint8Array | string>} contents
 * @returns {import("./file-imports.js").Files}
 */
export function memoryFiles(contents) {
  const modified = Date.now();
  /** @type {Map<string, Uint8Array>} */
  const files = new Map();
  const directories = new Set([""]);
  for (const [path, content] of Object.entries(contents)) {
    const names = namesOf(path);
    const bytes = typeof content === "string" ? new TextEncoder().encode(content) : content;
    files.set(names.join("/"), bytes);
    while (names.pop()) directories.add(names.join("/"));
  }

  return (path, root) => {
    if (root !== undefined && path.startsWith("/")) throw outsideRoot();
    const key = [...namesOf(root ?? ""), ...namesOf(path)].join("/");
    const isDirectory = directories.has(key);
    const bytes = isDirectory ? new Uint8Array() : files.get(key);
    if (!bytes || (!isDirectory && path.endsWith("/")))
      throw new NetError("ENOENT", "no such file");
    return {
      size: bytes.length,
      modified,
      isDirectory,
      read(offset, into) {
        const part = bytes.subarray(offset, offset + into.length);
        into.set(part);
        return part.length;
      },
    };
  };
}

/** @param {string} path */
function namesOf(path) {
  /** @type {string[]} */
  const names = [];
  for (const name of path.split("/")) {
    if (name === ".." && !names.pop()) throw outsideRoot();
    if (!["", ".", ".."].includes(name)) names.push(name);
  }
  return names;
}
