// The numbers that the bridge and the page agree on. docs/bridge-protocol.md describes them.

/** The WebSocket subprotocol, which carries the version. */
export const SUBPROTOCOL = "polder-bridge.v1";

/** A frame's type (1 byte), payload length (3 bytes) and id (4 bytes), big-endian. */
export const HEADER_BYTES = 8;
export const MAX_MESSAGE_BYTES = 512 * 1024;
export const MAX_PAYLOAD_BYTES = MAX_MESSAGE_BYTES - HEADER_BYTES;
export const MAX_ID = 2 ** 31 - 1;
export const MAX_BACKLOG = 65535;

/** The credit that each direction of a stream starts with. */
export const INITIAL_WINDOW_BYTES = 32 * 1024;
/** The most credit that one direction of a stream may hold. */
export const MAX_WINDOW_BYTES = 8 * 1024 * 1024;

/** Why the bridge ended a client. Browsers hide HTTP statuses, so refusals are close codes too. */
export const CloseCode = Object.freeze({
  malformed: 1002,
  originRefused: 1008,
  messageTooBig: 1009,
  tooManyClients: 1013,
  wrongVersion: 4000,
});
