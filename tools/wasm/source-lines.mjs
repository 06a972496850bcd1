import { readFileSync } from "node:fs";

/**
 * Reads a program and the map that its link has written, and checks that they belong together.
 * @param {string} path
 * @returns {{ program: Buffer, map: import("../../web/host/backtrace.js").SourceMap }}
 */
export function readSourceLines(path, mapPath = `${path}.map`) {
  const program = readFileSync(path);
  const map = JSON.parse(readFileSync(mapPath, "utf8"));
  if (!program.includes(map.x_polder?.id ?? "no map of Polder's"))
    throw new Error(`${mapPath} is not from the link that made ${path}`);
  return { program, map };
}
