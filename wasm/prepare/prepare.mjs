// Prepares a linked module for Asyncify.
import { lowerAtomics } from "./atomics.mjs";
import { Refusal } from "./bytes.mjs";
import { CallGraph } from "./call-graph.mjs";
import { expandIntrinsics } from "./intrinsics.mjs";
import { findTrusted } from "./libraries.mjs";
import { lowerExceptions } from "./lowering.mjs";
import { checkNullPointers } from "./null-checks.mjs";
import { markParking } from "./parking.mjs";
import { freeThreadLocals } from "./thread-locals.mjs";

/** @import { Module } from "./module.mjs" */

/**
 * @param {Module} module
 * @param {object} options
 * @param {string} options.linkMap What wasm-ld's `-Map` wrote. Without it, more code is instrumented.
 * @param {string[]} options.neverParks The file names of the libraries that have POLDER_NEVER_PARKS.
 * @param {boolean} options.checksParking Whether to check every call in what Asyncify skips.
 * @param {boolean} options.checksNull Whether to check every access for a null pointer.
 */
export function prepare(module, { linkMap, neverParks, checksParking, checksNull }) {
  refuseMistakes(module);
  const graph = new CallGraph(module);
  // `../entry.cpp`, `../context.cpp` and `../crash.cpp` have the hooks.
  const entry = module.takeExport("polder_start");
  for (const each of module.exportedFunctions) if (each.name === "_start") each.index = entry;
  markParking(module, graph, {
    trusted: linkMap ? findTrusted(module, linkMap, neverParks) : new Set(),
    check: module.takeExport("polder_check_not_parking"),
    checksAll: checksParking,
  });
  expandIntrinsics(module, module.takeExport("polder_on_stack_overflow"));
  freeThreadLocals(module);
  lowerAtomics(module);
  const onNull = module.takeExport("polder_on_null_pointer");
  if (checksNull) checkNullPointers(module, onNull);
  lowerExceptions(module, graph, {
    onUncaught: module.takeExport("polder_on_uncaught"),
    onThrow: module.takeExport("polder_on_throw"),
    onUnwind: module.takeExport("polder_on_unwind"),
  });
  return module.toBinary();
}

/** @param {Module} module */
function refuseMistakes({ functions, globalNames }) {
  const has = (/** @type {RegExp} */ pattern) => functions.some(({ name }) => pattern.test(name));
  if (globalNames.length === 0) {
    throw new Refusal(
      "it was stripped or optimised before Asyncify. " +
        "Link it without -s and --strip-all, and let nothing else run wasm-opt on it",
    );
  }
  if (has(/\.command_export$/)) {
    throw new Refusal(
      "it would run its constructors on every call from the host. " +
        "Use wasi-sdk 33 or later, or Polder's wasi-toolchain.cmake",
    );
  }
  if (has(/^env\.(invoke_[vijfd]+|__cxa_find_matching_catch_\d+)$/)) {
    throw new Refusal(
      "it uses exceptions or longjmp through JavaScript, which Asyncify cannot take. " +
        "Build every part with -fwasm-exceptions, as Polder's toolchain file does",
    );
  }
}
