import { NetError } from "../protocol/errors.js";
import { formatAddress, isLocalOnly } from "./addresses.js";
import { MAX_ADDRESSES_PER_NAME } from "./limits.js";

/** @import { Address } from "../protocol/frames.js" */

/** What one client may do. It takes canonical addresses and names. */
export class Permissions {
  #rules;
  /** @type {Map<string | undefined, string[]>} What the rules' names resolved to, newest first. */
  #hostsOfName = new Map();

  /** @param {import("./rules.js").Rules} rules */
  constructor(rules) {
    this.#rules = rules;
  }

  /**
   * @param {"dial" | "listen"} action
   * @param {Address} address
   */
  allows(action, { host, port }) {
    return this.#rules[action].some(
      (rule) =>
        rule.coversPort(port) &&
        (rule.coversHost(host) || this.#hostsOfName.get(rule.name)?.includes(host)),
    );
  }

  /**
   * @param {"dial" | "listen"} action
   * @param {Address} address
   */
  requireAddress(action, address) {
    if (!this.allows(action, address)) throw refusal(`--allow-${action} ${formatAddress(address)}`);
  }

  /** @param {string} name */
  requireName(name) {
    if (!this.#hasRuleNamed(name) && !this.#rules.resolve.some((matches) => matches(name))) {
      throw refusal(`--allow-resolve ${name}, or --allow-dial ${name}:PORT to connect as well`);
    }
  }

  /**
   * Extends the rules that are written with `name` to the addresses that it resolved to.
   * @param {string} name
   * @param {string[]} hosts
   */
  learn(name, hosts) {
    if (!this.#hasRuleNamed(name)) return;
    // Whoever runs the name's DNS must not be able to point it at this machine.
    const remoteHosts = hosts.filter((host) => !isLocalOnly(host));
    const known = new Set([...remoteHosts, ...(this.#hostsOfName.get(name) ?? [])]);
    this.#hostsOfName.set(name, [...known].slice(0, MAX_ADDRESSES_PER_NAME));
  }

  /** @param {string} name */
  #hasRuleNamed(name) {
    return [...this.#rules.dial, ...this.#rules.listen].some((rule) => rule.name === name);
  }
}

/** @param {string} flag */
const refusal = (flag) => new NetError("EACCES", `refused by the bridge: start it with ${flag}`);
