// Turns the linker's output into a program whose fibers can switch, in place. `polder_program()` and `polder-cc` call it.
//
// usage: node link.mjs MODULE --target TARGET [--map LINK_MAP] --wasm-opt PATH [--jco PATH] [--optimise=FLAG]...
//                      [--never-parks ARCHIVE_NAME]... [--check-parking] [--check-null] [--llvm FOLDER] [--name FILE_NAME]
//
// If `main` was compiled with `-g`, the source lines go into MODULE.map. `--name` is what MODULE will be called.
// If the environment has POLDER_WASM_CACHE, results are kept in that folder and used again.
import { spawnSync } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

import { isComponent, makeComponent, worldOf } from "./component.mjs";
import { hasDwarfForMain, readDwarf } from "./debug/dwarf.mjs";
import { finishMap, mapForBinaryen, readBinaryensMap } from "./debug/source-map.mjs";
import { splitTraps } from "./debug/traps.mjs";
import { Refusal } from "./prepare/bytes.mjs";
import { Module } from "./prepare/module.mjs";
import { prepare } from "./prepare/prepare.mjs";

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: {
    target: { type: "string", default: "wasip1" },
    map: { type: "string", default: "" },
    "wasm-opt": { type: "string", default: "wasm-opt" },
    jco: { type: "string", default: "jco" },
    optimise: { type: "string", multiple: true, default: [] },
    "never-parks": { type: "string", multiple: true, default: [] },
    "check-parking": { type: "boolean", default: false },
    "check-null": { type: "boolean", default: false },
    llvm: { type: "string", default: "" },
    name: { type: "string" },
  },
});
const { target, map, optimise } = values;
const [output] = positionals;
const sourceMap = `${output}.map`;

/** @type {(tool: string, ...words: string[]) => void} */
function run(tool, ...words) {
  const { status, stderr, error } = spawnSync(tool, words, { stdio: ["ignore", "ignore", "pipe"] });
  if (status !== 0) throw new Refusal(`${tool} failed: ${error ?? String(stderr).slice(0, 2000)}`);
}

/** @type {(path: string, ...options: string[]) => void} */
function asyncify(path, ...options) {
  // Nothing may be optimised before Asyncify: inlining would merge the functions that it must tell apart.
  const passes = [
    "--asyncify",
    "--pass-arg=asyncify-ignore-imports",
    "--pass-arg=asyncify-onlylist@*.parks*",
    "--remove-unused-module-elements", // Such as the imports of the intrinsics.
  ];
  run(values["wasm-opt"], path, "-o", path, ...passes, ...optimise, ...options);
}

/** @param {string} path */
function wrap(path) {
  if (!isComponent(target)) return;
  makeComponent(path, {
    target,
    world: fileURLToPath(worldOf(target)),
    jco: (...words) => run(values.jco, ...words),
    keepsNames: optimise.includes("-g"),
  });
}

const preparation = {
  linkMap: map && fs.readFileSync(map, "utf8"),
  neverParks: values["never-parks"],
  checksParking: values["check-parking"],
  checksNull: values["check-null"],
};

/** @param {string} path */
function finish(path) {
  fs.writeFileSync(path, prepare(new Module(fs.readFileSync(path)), preparation));
  asyncify(path);
  wrap(path);
}

/** @param {string} path */
function finishWithLines(path) {
  const module = new Module(fs.readFileSync(path));
  const table = readDwarf(module, path, values.llvm);
  splitTraps(module, table.frames);
  const prepared = prepare(module, preparation);
  fs.writeFileSync(path, prepared);
  fs.writeFileSync(sourceMap, mapForBinaryen(prepared, module.functions.slice(module.importCount)));
  // These would drop a caller from a backtrace, or give one place's line for another's.
  const blurring = [
    "inlining-optimizing",
    "code-folding",
    "duplicate-function-elimination",
    "merge-similar-functions",
  ];
  const skipped = blurring.map((pass) => `--skip-pass=${pass}`);
  asyncify(path, "--input-source-map", sourceMap, "--output-source-map", sourceMap, ...skipped);
  const steps = readBinaryensMap(fs.readFileSync(path), fs.readFileSync(sourceMap, "utf8"));
  wrap(path);
  const name = `${values.name ?? basename(output)}.map`;
  const isForBrowser = target === "web";
  const { map, section } = finishMap(fs.readFileSync(path), { name, table, steps, isForBrowser });
  fs.writeFileSync(sourceMap, map);
  fs.appendFileSync(path, section);
}

/**
 * These steps take longer than compiling, and no compiler cache sees them.
 * @type {(folder: string, path: string) => void}
 */
function finishWithCache(folder, path) {
  const hash = createHash("sha256").update(
    JSON.stringify({ ...values, map: "", llvm: "", name: "" }),
  );
  const scripts = ["./", "./prepare/"].flatMap((name) => {
    const place = new URL(name, import.meta.url);
    return fs
      .readdirSync(place)
      .flatMap((each) => (each.endsWith(".mjs") ? new URL(each, place) : []));
  });
  for (const input of [path, ...scripts, ...(isComponent(target) ? [worldOf(target)] : [])]) {
    hash.update(fs.readFileSync(input));
  }
  const cached = join(folder, `${hash.digest("hex")}.wasm`);
  if (fs.existsSync(cached)) {
    fs.utimesSync(cached, new Date(), new Date());
    fs.copyFileSync(cached, path);
    return;
  }
  finish(path);
  const partial = `${cached}.${randomUUID()}`;
  fs.mkdirSync(folder, { recursive: true });
  fs.copyFileSync(path, partial);
  fs.renameSync(partial, cached);
}

// Work on another name, so that a failure leaves nothing that looks finished.
const work = `${output}.tmp`;
fs.renameSync(output, work);
fs.rmSync(sourceMap, { force: true });
try {
  if (hasDwarfForMain(fs.readFileSync(work))) finishWithLines(work);
  else if (process.env.POLDER_WASM_CACHE) finishWithCache(process.env.POLDER_WASM_CACHE, work);
  else finish(work);
  fs.renameSync(work, output);
} catch (error) {
  fs.rmSync(sourceMap, { force: true });
  if (!(error instanceof Refusal)) throw error;
  console.error(`${output} cannot have fibers: ${error.message}.`);
  process.exitCode = 1;
} finally {
  fs.rmSync(work, { force: true });
}
