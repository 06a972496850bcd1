import dns from "node:dns/promises";
import { NetError } from "../protocol/errors.js";
import { canonicalHost, canonicalName, isHostName } from "./addresses.js";
import { MAX_ADDRESSES_PER_NAME, MAX_PENDING_NAMES } from "./limits.js";

/** @typedef {(name: string) => Promise<string[]>} Lookup */

/** @type {Lookup} */
export async function systemLookup(name) {
  return (await dns.lookup(name, { all: true })).map(({ address }) => address);
}

/** Looks up the names that one client may ask for. Requests for one name share a lookup. */
export class Resolver {
  /** @type {Map<string, Promise<string[]>>} */
  #pending = new Map();
  #permissions;
  #lookup;

  /**
   * @param {import("./permissions.js").Permissions} permissions
   * @param {Lookup} lookup
   */
  constructor(permissions, lookup) {
    this.#permissions = permissions;
    this.#lookup = lookup;
  }

  /**
   * @param {string} spelling
   * @throws {NetError} At once, if the lookup is refused.
   */
  resolve(spelling) {
    const name = canonicalName(spelling);
    if (!isHostName(name)) throw new NetError("EINVAL", "not a host name");
    this.#permissions.requireName(name);

    // The rules ignore a final dot, but to a resolver it means that no search domain applies.
    const query = spelling.toLowerCase();
    let answer = this.#pending.get(query);
    if (!answer) {
      if (this.#pending.size >= MAX_PENDING_NAMES) {
        throw new NetError("EAI_AGAIN", `${MAX_PENDING_NAMES} names are already being looked up`);
      }
      answer = this.#ask(query).finally(() => this.#pending.delete(query));
      this.#pending.set(query, answer);
    }
    return answer;
  }

  /** @param {string} query */
  async #ask(query) {
    const found = new Set((await this.#lookup(query)).map(canonicalHost));
    const hosts = [...found].slice(0, MAX_ADDRESSES_PER_NAME);
    this.#permissions.learn(canonicalName(query), hosts);
    return hosts;
  }
}
