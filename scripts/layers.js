// Checks the sources that are named on standard input against the table of folders in docs/architecture.md,
// and refuses a cycle of includes between folders.
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** @param {string} cell */
const pathsIn = (cell) => [...cell.matchAll(/`(.+?)`/g)].map((match) => match[1]);

const table =
  readFileSync("docs/architecture.md", "utf8").match(/^\| Folder .*\n(\|.*\n)+/m)?.[0] ?? "";
const layers = table.split("\n").flatMap((row) => {
  const [, folders = "", , uses = ""] = row.split("|");
  return pathsIn(folders).map((folder) => ({
    folder,
    allowed: uses.includes("Anything") ? [""] : [folder, ...pathsIn(uses)],
  }));
});

const sources = readFileSync(0, "utf8").split("\n").filter(Boolean);
const publicFolders = new Set(
  sources.flatMap((path) => path.match(/.*\/include(?=\/polder\/)/) ?? []),
);

/** A library's public headers count as one folder. @param {string} path */
const folderOf = (path) => dirname(path).replace(/(\/include)\/.*/, "$1");

/** For each folder, those that it includes from, each with a source that does so. @type {Map<string, Map<string, string>>} */
const includes = new Map();

/** @param {string} source @returns {Generator<string, void, void>} */
function* faultsIn(source) {
  const layer = layers.find(({ folder }) => source.startsWith(folder));
  if (!layer) return yield "its folder is not in the table";
  const text = readFileSync(source, "utf8");
  const used = includes.get(folderOf(source)) ?? new Map();
  includes.set(folderOf(source), used);
  for (const [, quoted, angled] of text.matchAll(/^#include (?:"(.+)"|<(polder\/.+)>)/gm)) {
    const candidates = [dirname(source), layer.folder, ".", "protocols", ...publicFolders];
    const header = candidates.map((folder) => join(folder, quoted ?? angled)).find(existsSync);
    if (!header) continue;
    if (folderOf(header) !== folderOf(source)) used.set(folderOf(header), source);
    const isPublic = angled && !angled.startsWith("polder/detail/");
    if (!isPublic && !layer.allowed.some((path) => header.startsWith(path)))
      yield `it may not include ${header}`;
  }
  const testsTheHost =
    /^#\s*(if|elif).*(_WIN32|__linux__|__APPLE__|__FreeBSD__|__wasi__|__EMSCRIPTEN__)/m;
  if (layer.folder === "runtime/" && testsTheHost.test(text)) yield "it may not test the host";
}

/**
 * A depth-first search from the last folder of `path`. It empties each folder that it has been through.
 * @param {string[]} path
 * @returns {Generator<string, void, void>}
 */
function* cyclesFrom(path) {
  const folder = path[path.length - 1];
  for (const [next, source] of includes.get(folder) ?? []) {
    if (!path.includes(next)) yield* cyclesFrom([...path, next]);
    else
      yield `${source}: it closes a cycle of includes: ${[...path.slice(path.indexOf(next)), next].join(" -> ")}`;
  }
  includes.get(folder)?.clear();
}

for (const source of sources) {
  for (const fault of faultsIn(source)) {
    console.error(`${source}: ${fault}; see docs/architecture.md`);
    process.exitCode = 1;
  }
}
for (const cycle of [...includes.keys()].flatMap((folder) => [...cyclesFrom([folder])])) {
  console.error(cycle);
  process.exitCode = 1;
}
