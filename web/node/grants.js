import { parseRules } from "../bridge/src/rules.js";

/** Where the examples listen unless they are told otherwise. */
const DEFAULT_LISTEN = "127.0.0.1:9000";

/** @type {Record<string, string | undefined>} */
const DEFAULT_PORTS = { "http:": "80", "ws:": "80", "https:": "443", "wss:": "443" };

/**
 * What a program needs for the addresses, URLs and files that its own arguments name.
 * @param {string[]} args
 */
export function grantsFor(args) {
  /** @param {string} flag */
  const valuesOf = (flag) =>
    args.flatMap((word, index) => {
      if (word.startsWith(`${flag}=`)) return [word.slice(flag.length + 1)];
      return word === flag ? args.slice(index + 1, index + 2) : [];
    });
  const listens = valuesOf("--listen");
  return {
    allowListen: toRules(listens.length > 0 ? listens : [DEFAULT_LISTEN]),
    allowDial: toRules([...valuesOf("--to"), ...args.flatMap(addressOfUrl)]),
    files: ["--root", "--cert", "--key", "--ca"].flatMap(valuesOf),
  };
}

/** @param {string} word */
function addressOfUrl(word) {
  if (!URL.canParse(word)) return [];
  const { protocol, hostname, port } = new URL(word);
  return DEFAULT_PORTS[protocol] ? [`${hostname}:${port || DEFAULT_PORTS[protocol]}`] : [];
}

/**
 * Leaves out malformed addresses, which the program explains better than the bridge does.
 * @param {string[]} addresses
 */
function toRules(addresses) {
  return addresses
    .map((address) =>
      address.replace(/^:/, "0.0.0.0:").replace(/^.*\.localhost\.?:/i, "localhost:"),
    )
    .filter((rule) => {
      try {
        return parseRules({ allowDial: [rule] });
      } catch {
        return false;
      }
    });
}
