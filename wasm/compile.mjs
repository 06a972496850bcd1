// Runs a compiler's command for one C++ source in two steps, with `exception-phis.mjs` between them. The toolchain files
// and `polder-c++` call it.
//
// usage: node compile.mjs COMPILER ARGUMENT...
import { spawnSync } from "node:child_process";
import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";

import { mendExceptionPhis } from "./exception-phis.mjs";

const [compiler, ...words] = process.argv.slice(2);

/** @param {string[]} words */
function run(words) {
  const { status, error } = spawnSync(compiler, words, { stdio: "inherit" });
  if (error) console.error(`${compiler}: ${error.message}`);
  process.exitCode = status ?? 1;
  return status === 0;
}

// With what the response files hold, split roughly. It serves only to tell what kind of command this is.
const seen = words.flatMap((word) =>
  word.startsWith("@") ? readFileSync(word.slice(1), "utf8").split(/[\s"']+/) : word,
);
const level = seen.findLast((word) => word.startsWith("-O")) ?? "-O0";
const language = [...` ${seen.join(" ")}`.matchAll(/ -x ?(\S+)/g)].at(-1)?.[1] ?? "none";

const takesValue = /^(-M[FTQ]|-[ox]|-include|-Xclang)$/;
const cxxName = /\.(C|cc|cpp|cxx|c\+\+|cppm|ixx)$/;
const sourceIndex =
  /^c\+\+(-module)?$/.test(language) && words.at(-2) === "-c"
    ? words.length - 1
    : words.findLastIndex(
        (word, index) => cxxName.test(word) && !takesValue.test(words[index - 1]),
      );
const object = words[words.lastIndexOf("-o") + 1];

const makesOptimisedCxx =
  words.includes("-c") &&
  words.includes("-o") &&
  sourceIndex >= 0 &&
  object !== "/dev/null" &&
  level !== "-O0" &&
  /^(none|c\+\+|c\+\+-module)$/.test(language) &&
  !seen.some((word) => /^(-[ES]|-emit-llvm|-flto.*|-fsyntax-only)$/.test(word));

// The first step writes to the object's own name, so that a file of dependencies names that.
if (!makesOptimisedCxx) {
  run(words);
} else if (
  run([
    ...words.map((word) => (word === "-c" ? "-S" : word)),
    "-emit-llvm",
    "-fdiscard-value-names",
  ])
) {
  const code = `${object}.ll`;
  renameSync(object, code);
  try {
    writeFileSync(code, mendExceptionPhis(readFileSync(code, "latin1")), "latin1");
    const isAboutSource = (/** @type {string} */ word, /** @type {number} */ index) =>
      index === sourceIndex || /^-[Mx]/.test(word) || /^(-M[FTQ]|-x)$/.test(words[index - 1]);
    const options = words.filter((word, index) => !isAboutSource(word, index));
    run([
      ...options,
      "-w",
      "-Qunused-arguments",
      "-Xclang",
      "-disable-llvm-passes",
      "-x",
      "ir",
      code,
    ]);
  } finally {
    rmSync(code);
  }
}
