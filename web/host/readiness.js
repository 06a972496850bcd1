import { NetError } from "../bridge/protocol/errors.js";

/** `read`, `accept` or `resolveResult` is worth trying again. */
export const READABLE = 1;
/** `write` is worth trying again. */
export const WRITABLE = 2;

/** The result of a call that cannot finish yet. Compare with `===`. */
export const WOULD_BLOCK = new NetError("EAGAIN", "the operation would block");
