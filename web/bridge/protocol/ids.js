import { MAX_ID } from "./constants.js";

/**
 * The next unused id with the parity of `previous`: odd ids are the page's, even the bridge's.
 * Ids are reused as late as possible, so a frame that crosses a failure meets no new owner.
 * @param {number} previous
 * @param {{ has(id: number): boolean }} inUse
 */
export function nextId(previous, inUse) {
  let id = previous;
  do id = id + 2 > MAX_ID ? 2 - (id % 2) : id + 2;
  while (inUse.has(id));
  return id;
}
