import { DEFAULT_POOL_BYTES } from "../protocol/flow-control.js";

/** @typedef {typeof DEFAULT_LIMITS} Limits */

/** The limits that the command line can change. */
export const DEFAULT_LIMITS = {
  maxClients: 64,
  maxStreams: 16384,
  windowPoolMib: DEFAULT_POOL_BYTES / 2 ** 20,
  drainSeconds: 60,
};

/** With this much unsent on its WebSocket, a client and its streams are no longer read. */
export const MAX_UNSENT_BYTES = 4 * 2 ** 20;

/** Names that one client may have at the resolver, where a lookup cannot be cancelled. */
export const MAX_PENDING_NAMES = 256;

/** Addresses that are kept for each name, in an answer and as a client's permission. */
export const MAX_ADDRESSES_PER_NAME = 64;

/** Connections on top of `maxClients` that are still shaking hands or being refused. */
export const MAX_HANDSHAKES = 256;
