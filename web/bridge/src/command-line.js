import { parseArgs } from "node:util";
import { splitHostPort } from "./addresses.js";
import { DEFAULT_LIMITS } from "./limits.js";
import { DEFAULT_BIND } from "./server.js";

export const HELP = `Usage: polder-bridge [OPTION]...
Gives Polder programs in a browser real TCP, over one WebSocket.
Nothing is allowed until a flag allows it. Each --allow flag may be repeated.

  --bind HOST:PORT          where the WebSocket is served; port 0 picks a free one
                            (default ${DEFAULT_BIND.host}:${DEFAULT_BIND.port})
  --allow-origin ORIGIN     let pages from ORIGIN connect, e.g. http://localhost:8000
  --allow-dial HOST:PORTS   let programs connect there
  --allow-listen HOST:PORTS let programs listen there
  --allow-resolve NAME      let programs look up NAME, *.DOMAIN or *, and no more
  --max-clients N           WebSockets at once (default ${DEFAULT_LIMITS.maxClients})
  --max-streams N           streams, listeners and lookups per client (default ${DEFAULT_LIMITS.maxStreams})
  --window-pool-mib N       extra buffer that a client's busy streams share (default ${DEFAULT_LIMITS.windowPoolMib})
  --drain-seconds N         how long a closed stream waits for a stalled peer (default ${DEFAULT_LIMITS.drainSeconds})
  -h, --help                print this and exit

HOST is an address (127.0.0.1, [::1]), a subnet (10.0.0.0/8, [fd00::/8]) or a name.
PORTS is a port (6379), a range (9000-9100) or *.

Example:
  polder-bridge --allow-origin http://localhost:8000 --allow-dial localhost:6379`;

/** Keeps --drain-seconds within what a timer can hold, and is ample for the other limits. */
const LARGEST_LIMIT = 1_000_000;

/**
 * @param {string[]} args
 * @returns {import("./server.js").BridgeOptions & { help?: boolean }}
 */
export function parseCommandLine(args) {
  const { values } = parseArgs({
    args,
    options: {
      bind: { type: "string" },
      "allow-origin": { type: "string", multiple: true },
      "allow-dial": { type: "string", multiple: true },
      "allow-listen": { type: "string", multiple: true },
      "allow-resolve": { type: "string", multiple: true },
      "max-clients": { type: "string" },
      "max-streams": { type: "string" },
      "window-pool-mib": { type: "string" },
      "drain-seconds": { type: "string" },
      help: { type: "boolean", short: "h" },
    },
  });

  /** @type {(flag: keyof typeof values, least: number) => number | undefined} */
  const limit = (flag, least) => {
    const text = values[flag]?.toString();
    if (text === undefined) return undefined;
    const number = Number(text);
    if (/^\d+$/.test(text) && number >= least && number <= LARGEST_LIMIT) return number;
    throw new Error(`--${flag} ${text}: expected a whole number from ${least} to ${LARGEST_LIMIT}`);
  };

  return {
    help: values.help,
    bind: values.bind === undefined ? undefined : parseBind(values.bind),
    allowOrigin: values["allow-origin"],
    allowDial: values["allow-dial"],
    allowListen: values["allow-listen"],
    allowResolve: values["allow-resolve"],
    maxClients: limit("max-clients", 1),
    maxStreams: limit("max-streams", 1),
    windowPoolMib: limit("window-pool-mib", 0),
    drainSeconds: limit("drain-seconds", 1),
  };
}

/** @param {string} text */
function parseBind(text) {
  const parts = splitHostPort(text);
  if (!parts || !/^\d+$/.test(parts.port) || Number(parts.port) > 65535) {
    throw new Error(`--bind ${text}: expected HOST:PORT, such as 127.0.0.1:0`);
  }
  return { host: parts.host, port: Number(parts.port) };
}
