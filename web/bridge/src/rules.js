// Turns the text of the --allow flags into rules.

import net from "node:net";
import { canonicalHost, canonicalName, familyOf, isHostName, splitHostPort } from "./addresses.js";

/**
 * @typedef {object} AllowLists
 * @property {string[]} [allowOrigin]
 * @property {string[]} [allowDial]
 * @property {string[]} [allowListen]
 * @property {string[]} [allowResolve]
 *
 * @typedef {object} AddressRule
 * @property {string} [name] The name that the rule was written with, if any.
 * @property {(host: string) => boolean} coversHost Takes a canonical IP address.
 * @property {(port: number) => boolean} coversPort
 *
 * @typedef {ReturnType<typeof parseRules>} Rules
 */

/** @param {AllowLists} lists */
export function parseRules({ allowOrigin, allowDial, allowListen, allowResolve }) {
  return {
    origins: parseEach("--allow-origin", allowOrigin, parseOrigin),
    dial: parseEach("--allow-dial", allowDial, parseAddressRule),
    listen: parseEach("--allow-listen", allowListen, parseAddressRule),
    resolve: parseEach("--allow-resolve", allowResolve, parseNamePattern),
  };
}

/** @type {<Rule>(flag: string, texts: string[] | undefined, parse: (text: string) => Rule) => Rule[]} */
const parseEach = (flag, texts, parse) =>
  (texts ?? []).map((text) => {
    try {
      return parse(text);
    } catch (cause) {
      throw new Error(`${flag} ${text}: ${/** @type {Error} */ (cause).message}`, { cause });
    }
  });

/** @param {string} text */
function parseOrigin(text) {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // This also rejects "null", the origin that any site can take on in a sandboxed frame.
  if (!url || url.href !== `${url.origin}/` || text.includes("*")) {
    throw new Error("expected an exact origin, such as http://localhost:8000");
  }
  return url.origin;
}

/**
 * @param {string} text
 * @returns {(name: string) => boolean}
 */
function parseNamePattern(text) {
  const pattern = canonicalName(text);
  if (pattern === "*") return () => true;
  if (!isHostName(pattern.replace(/^\*\./, ""))) throw new Error("expected NAME, *.DOMAIN or *");
  if (pattern.startsWith("*.")) return (name) => name.endsWith(pattern.slice(1));
  return (name) => name === pattern;
}

/**
 * @param {string} text
 * @returns {AddressRule}
 */
function parseAddressRule(text) {
  const parts = splitHostPort(text);
  if (!parts) throw new Error("expected HOST:PORTS, such as 127.0.0.1:9000 or [::1]:*");
  const coversPort = parsePorts(parts.port);
  if (net.isIP(parts.host.split("/")[0]))
    return { coversHost: parseSubnet(parts.host), coversPort };

  const name = canonicalName(parts.host);
  if (!isHostName(name) || /^[\d.]+$/.test(name)) {
    throw new Error("the host is not an address, a subnet or a name");
  }
  // Only localhost has addresses that are known without asking a resolver.
  const knownHosts = name === "localhost" ? ["127.0.0.1", "::1"] : [];
  return { name, coversHost: (host) => knownHosts.includes(host), coversPort };
}

/**
 * @param {string} text An address, with or without a prefix length.
 * @returns {(host: string) => boolean}
 */
function parseSubnet(text) {
  const [address, ...rest] = text.split("/");
  const base = canonicalHost(address);
  const family = familyOf(base);
  const bits = family === "ipv4" ? 32 : 128;
  const prefix = rest.length === 0 ? String(bits) : rest.join("/");
  if (!/^\d+$/.test(prefix) || Number(prefix) > bits) {
    throw new Error(`the prefix length must be from 0 to ${bits}`);
  }
  const subnet = new net.BlockList();
  subnet.addSubnet(base, Number(prefix), family);
  // On its own, BlockList would let ::/0 cover every IPv4 address too.
  return (host) => familyOf(host) === family && subnet.check(host, family);
}

/**
 * @param {string} text
 * @returns {(port: number) => boolean}
 */
function parsePorts(text) {
  if (text === "*") return () => true;
  const match = /^(\d+)(?:-(\d+))?$/.exec(text);
  const first = Number(match?.[1]);
  const last = Number(match?.[2] ?? first);
  if (!match || first > last || last > 65535) {
    throw new Error("expected a port up to 65535, a range such as 9000-9100, or *");
  }
  return (port) => port >= first && port <= last;
}
