// Makes a component of a module, with jco.
import { readFileSync, writeFileSync } from "node:fs";

import { joinSections, preambleSize, splitSections } from "./prepare/bytes.mjs";

/** jco's options for the preview 1 adapter. On WASI 0.3 the backend has the entry. */
const adapters = { wasip2: ["--wasi-command"], wasip3: ["--wasi-reactor"], wasihttp: [] };

const customSection = 0;
const moduleSection = 1; // In a component.

/** @type {(target: string) => target is keyof adapters} */
export const isComponent = (target) => target in adapters;

/** @param {string} target */
export const worldOf = (target) => new URL(`../backends/${target}/world.wit`, import.meta.url);

/**
 * @param {string} path The module, which it replaces.
 * @param {object} options
 * @param {keyof adapters} options.target
 * @param {string} options.world
 * @param {(...words: string[]) => void} options.jco
 * @param {boolean} options.keepsNames Those that jco adds are a tenth of a small server.
 */
export function makeComponent(path, { target, world, jco, keepsNames }) {
  jco("embed", path, "--wit", world, "-o", path);
  jco("new", path, ...adapters[target], "-o", path);
  if (!keepsNames) writeFileSync(path, strip(readFileSync(path), true));
}

/**
 * Drops the custom sections of a component and of the modules in it. jco has no command for that.
 * @type {(binary: Buffer, hasModules: boolean) => Buffer}
 */
function strip(binary, hasModules) {
  const kept = splitSections(binary.subarray(preambleSize))
    .filter(({ id }) => id !== customSection)
    .map(({ id, content }) => ({
      id,
      content: hasModules && id === moduleSection ? strip(content, false) : content,
    }));
  return Buffer.concat([binary.subarray(0, preambleSize), joinSections(kept)]);
}
