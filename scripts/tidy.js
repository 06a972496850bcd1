// Runs clang-tidy on the sources named on standard input, and remembers which passed.
// usage: node tidy.js CACHE_FOLDER TARGET...
//
// A pass stands until the source, a project header that it includes, its command or the configuration
// changes. A source that none of the targets compiles is an error, so that none goes unchecked.
import { execFile, execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { dirname, join, relative, resolve } from "node:path";
import { promisify } from "node:util";

const [cache, ...targets] = process.argv.slice(2);
const root = process.cwd();
const tidy = "clang-tidy-22";
const version = execFileSync(tidy, ["--version"]);

/** @typedef {{ file: string, directory: string, command: string }} Compilation */

/** @type {Map<string, Compilation>} */
const compilations = new Map();
for (const target of targets) {
  const database = readFileSync(join("build", target, "compile_commands.json"), "utf8");
  for (const entry of JSON.parse(database)) {
    // A unity file stands for the sources that it includes, and those are checked one by one.
    const files = entry.file.includes("/Unity/")
      ? [...readFileSync(entry.file, "utf8").matchAll(/^#include "(.+)"/gm)].map((match) =>
          resolve(match[1]),
        )
      : [entry.file];
    for (const file of files.filter((each) => !compilations.has(each))) {
      const command = entry.command.replace(/ -o \S+ -c \S+$/, ` -c ${file}`);
      compilations.set(file, { file, directory: entry.directory, command });
    }
  }
}
const databaseFolder = join("build", "tidy");
mkdirSync(databaseFolder, { recursive: true });
writeFileSync(
  join(databaseFolder, "compile_commands.json"),
  JSON.stringify([...compilations.values()]),
);

/**
 * The file and every project header that it may include.
 * @param {Compilation} compilation
 */
function inputsOf({ file, command }) {
  const folders = [...command.matchAll(/-I(\S+)/g)].map((match) => match[1]);
  const inputs = new Set([file]);
  for (const input of inputs) {
    for (const [, name] of readFileSync(input, "utf8").matchAll(/^#include ["<](.+\.hpp)[">]/gm)) {
      const found = [dirname(input), ...folders]
        .map((folder) => join(folder, name))
        .find(existsSync);
      if (found?.startsWith(root)) inputs.add(found);
    }
  }
  for (let folder = dirname(file); folder.startsWith(root); folder = dirname(folder)) {
    if (existsSync(join(folder, ".clang-tidy"))) inputs.add(join(folder, ".clang-tidy"));
  }
  return inputs;
}

/**
 * Gives what is wrong with the source, or nothing.
 * @param {string} source
 */
async function check(source) {
  const compilation = compilations.get(resolve(source));
  if (!compilation) return `${source}: none of ${targets.join(", ")} compiles it`;

  const digest = createHash("sha256")
    .update(version)
    .update(compilation.command.replaceAll(root, ""));
  for (const input of inputsOf(compilation))
    digest.update(relative(root, input)).update(readFileSync(input));
  const stamp = join(cache, digest.digest("hex"));
  if (existsSync(stamp)) return undefined;

  try {
    await promisify(execFile)(tidy, ["--quiet", "-p", databaseFolder, source], {
      maxBuffer: 1 << 26,
    });
  } catch (error) {
    const { stdout, message } = /** @type {Error & { stdout?: string }} */ (error);
    return stdout || message;
  }
  writeFileSync(stamp, "");
  return undefined;
}

mkdirSync(cache, { recursive: true });
const queue = readFileSync(0, "utf8").split("\n").filter(Boolean).values();
const work = async () => {
  for (const source of queue) {
    const problem = await check(source);
    if (problem === undefined) continue;
    console.error(problem);
    process.exitCode = 1;
  }
};
await Promise.all(Array.from({ length: availableParallelism() }, work));
