// Runs a compiler's command for one C++ source in two steps, with `exception-phis.mjs` between them. The toolchain files
// and `polder-c++` call it.
//
// usage: node compile.mjs COMPILER ARGUMENT... -o OBJECT -c SOURCE
import { spawnSync } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";

import { mendExceptionPhis } from "./exception-phis.mjs";

const [compiler, ...words] = process.argv.slice(2);

/** @param {string[]} words */
function run(words) {
  const { status, error } = spawnSync(compiler, words, { stdio: "inherit" });
  if (error) console.error(`${compiler}: ${error.message}`);
  process.exitCode = status ?? 1;
  return status === 0;
}

/** Those that are only about the source, and their values. @param {string[]} options */
function withoutSourceOptions(options) {
  const takesValue = /^(-M[FTQ]|-x)$/;
  return options.filter(
    (word, index) => !/^-[Mx]/.test(word) && !takesValue.test(options[index - 1]),
  );
}

const options = words.slice(0, -4);
const [output, object, compile, source] = words.slice(-4);
const isOptimised = (options.findLast((word) => word.startsWith("-O")) ?? "-O0") !== "-O0";
const makesNoCode = options.some((word) =>
  /^(-emit-llvm|-flto.*|-fsyntax-only|c\+\+-header)$/.test(word),
);

if (output !== "-o" || compile !== "-c" || !isOptimised || makesNoCode || object === "/dev/null") {
  run(words);
} else if (run([...options, "-emit-llvm", "-fdiscard-value-names", "-o", object, "-S", source])) {
  // The first step has written to the object's own name, so that a file of dependencies names that.
  const mended = `${object}.ll`;
  writeFileSync(mended, mendExceptionPhis(readFileSync(object, "latin1")), "latin1");
  rmSync(object);
  run([
    ...withoutSourceOptions(options),
    "-w",
    "-Qunused-arguments",
    "-Xclang",
    "-disable-llvm-passes",
    "-o",
    object,
    "-c",
    mended,
  ]);
  rmSync(mended);
}
