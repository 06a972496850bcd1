import fs from "node:fs";
import path from "node:path";
import { NetError } from "../bridge/protocol/errors.js";
import { outsideRoot } from "../host/file-imports.js";

/** @type {(inner: string, outer: string) => boolean} */
const liesIn = (inner, outer) => path.relative(outer, inner).split(path.sep)[0] !== "..";

/**
 * Lets a program read these files, and whatever lies in these directories.
 * @param {string[]} granted
 * @returns {import("../host/file-imports.js").Files}
 */
export function diskFiles(granted) {
  return (name, root) => {
    const wanted = root === undefined ? name : `${root}/${name}`;
    const bound = root ?? granted.find((grant) => liesIn(wanted, grant));
    if (bound === undefined || !granted.some((grant) => liesIn(bound, grant))) return undefined;
    // The first check keeps errors from showing what exists outside. The second follows links.
    if ((root !== undefined && path.isAbsolute(name)) || !liesIn(wanted, bound))
      throw outsideRoot();
    const real = fs.realpathSync.native(wanted);
    if (!liesIn(real, fs.realpathSync.native(bound))) throw outsideRoot();
    return open(real);
  };
}

/**
 * @param {string} real
 * @returns {import("../host/file-imports.js").OpenFile}
 */
function open(real) {
  // Non-blocking, or opening a FIFO would wait for a writer.
  const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
  const descriptor = fs.openSync(real, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  const status = fs.fstatSync(descriptor);
  if (!status.isFile() && !status.isDirectory()) {
    fs.closeSync(descriptor);
    throw new NetError("EACCES", "it is neither a regular file nor a directory");
  }
  return {
    size: status.size,
    modified: status.mtimeMs,
    isDirectory: status.isDirectory(),
    read: (position, into) => fs.readSync(descriptor, into, { position }),
    close: () => fs.closeSync(descriptor),
  };
}
