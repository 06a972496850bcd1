/** Output without line ends is passed on in pieces of about this many characters. */
const LONGEST_LINE = 2 ** 20;

/**
 * An output for `start` that gives `onLine` each line of UTF-8 text, without its LF or CRLF.
 * @param {(line: string) => void} onLine
 * @returns {import("./polder.js").Output}
 */
export function lines(onLine) {
  const decoder = new TextDecoder();
  let unfinished = "";
  const flush = () => {
    const line = unfinished;
    unfinished = "";
    onLine(line.replace(/\r$/, ""));
  };
  /** @param {Uint8Array} bytes */
  const write = (bytes) => {
    const pieces = decoder.decode(bytes, { stream: true }).split("\n");
    for (const [index, piece] of pieces.entries()) {
      unfinished += piece;
      if (index < pieces.length - 1 || unfinished.length >= LONGEST_LINE) flush();
    }
  };
  write.end = () => {
    unfinished += decoder.decode();
    if (unfinished !== "") flush();
  };
  return write;
}
