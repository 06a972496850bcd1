// Writes C++ programs of nested throws, catches, rethrows, destructors, jumps and waits, one for each seed.
// usage: node write-random-programs.js COUNT FILE
import { writeFileSync } from "node:fs";

const functionsInProgram = 5;
const resultTypes = ["int", "std::int64_t", "float", "double"];

/**
 * What a statement may do where it stands.
 * @typedef {{ caller: number, depth: number, inCatch?: boolean, inLoop?: boolean, inLambda?: boolean }} Place
 */

/** @param {number} seed */
function writeProgram(seed) {
  let state = Math.imul(seed + 1, 2654435761);
  let lastId = 0;
  /** @param {number} bound */
  const below = (bound) => ((state = Math.imul(state, 1664525) + 1013904223) >>> 16) % bound;
  /** @type {<T>(choices: T[]) => T} */
  const pick = (choices) => choices[below(choices.length)];
  const id = () => ++lastId;

  /** @param {Place} place */
  const callee = ({ caller }) => `f${caller + 1 + below(functionsInProgram - caller)}`;

  /** @type {(place: Place) => (() => string)[]} */
  const simpleStatements = (place) => [
    () => `run.note("live", live += ${id()});`,
    () => "run.wait();",
    () => `if (run.chance(3)) throw ${pick(["Base", "Derived"])}(run, ${id()});`,
    () => `if (run.chance(5)) throw ${id()};`,
    () => "if (run.kept && run.chance(3)) std::rethrow_exception(run.kept);",
    () => `if (run.chance(1)) live += ${callee(place)}(run, live % 100);`,
    () => `if (auto* volatile call = ${callee(place)}; run.chance(1)) live += call(run, 1);`,
    () => `if (run.chance(2)) run.jump_or_call([](Run& run) { ${callee(place)}(run, 2); });`,
    ...(place.inCatch
      ? [() => "if (run.chance(2)) throw;", () => "run.kept = std::current_exception();"]
      : []),
    ...(place.inLoop ? [() => `if (run.chance(3)) ${pick(["break", "continue"])};`] : []),
    ...(place.inLambda ? [] : [() => "if (run.chance(6)) return live % 1000;"]),
  ];

  /** @param {Place} place */
  function tryStatement(place) {
    const clauses = [
      ["const Derived& caught", "caught.id"],
      ["const Base& caught", "caught.id"],
      ["int caught", "caught"],
      ["...", "0"],
    ];
    const certain = below(clauses.length);
    const handlers = clauses
      .filter((_, index) => index === certain || below(3) === 0)
      .map(([what, value]) => {
        const note = `run.note("catch${id()}:", ${value});`;
        return `catch (${what}) { ${note} ${block({ ...place, inCatch: true })} ${note} }`;
      });
    return `try ${block(place)} ${handlers.join(" ")}`;
  }

  /** @param {Place} place */
  function destructorStatement(place) {
    const { caller, depth } = place;
    const work = `try ${block({ caller, depth, inLambda: true })} catch (...) { run.wait(); }`;
    const action = `run.note("exit", ${id()}); ${pick(["", "run.wait();", work])}`;
    return `{ AtExit guard{[&]() __attribute__((always_inline)) { ${action} }}; ${block(place)} }`;
  }

  /** @type {(outer: Place) => string} */
  function block(outer) {
    const place = { ...outer, depth: outer.depth + 1 };
    const compound = [
      tryStatement,
      tryStatement,
      destructorStatement,
      () =>
        `{ const ${pick(resultTypes)} held = live % 1000; ${block(place)} run.note("held", held); }`,
      () => `for (int round = 0; round < 2; ++round) ${block({ ...place, inLoop: true })}`,
      () => `if (run.chance(2)) ${block(place)} else ${block(place)}`,
    ];
    const statement = () =>
      below(4) >= place.depth ? pick(compound)(place) : pick(simpleStatements(place))();
    return `{\n${Array.from({ length: 1 + below(3) }, statement).join("\n")}\n}`;
  }

  // Each calls only later ones, so that every run ends.
  const functions = Array.from({ length: functionsInProgram }, (_, caller) => {
    const body = block({ caller, depth: 0 });
    return `${pick(resultTypes)} f${caller}(Run& run, std::int64_t live) { ${body} return live % 1000; }`;
  });
  return `namespace seed${seed} {
int f${functionsInProgram}(Run& run, std::int64_t) { run.wait(); if (run.chance(2)) throw Derived(run, 0); return 1; }
${functions.reverse().join("\n")}
void start(Run& run) { run.note("result", f0(run, 0)); }
}`;
}

const seeds = [...Array(Number(process.argv[2])).keys()];
writeFileSync(
  process.argv[3],
  `#include "random_programs.hpp"
${seeds.map(writeProgram).join("\n")}
void (*const starts[])(Run&) = {${seeds.map((seed) => `seed${seed}::start`).join(", ")}};
const std::span<void (*const)(Run&)> programs = starts;
`,
);
