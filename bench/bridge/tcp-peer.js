// The TCP server behind both relays, in a process of its own.
// A request is one byte, UPLOAD or DOWNLOAD, and is followed by one slice in that direction.

import net from "node:net";
import { Readable } from "node:stream";
import { blocks, DOWNLOAD, SliceChecker } from "./slice.js";

const server = net.createServer({ noDelay: true }, (socket) => {
  /** @type {SliceChecker | undefined} */
  let upload;
  socket.on("error", () => socket.destroy()); // a relay that is stopped resets its connection
  socket.on("data", (bytes) => {
    if (!upload) {
      if (bytes[0] === DOWNLOAD) return void Readable.from(blocks()).pipe(socket, { end: false });
      upload = new SliceChecker();
      bytes = bytes.subarray(1);
    }
    if (!upload.add(bytes)) return;
    upload = undefined;
    socket.write("!");
  });
});
server.listen(0, "127.0.0.1", () => {
  const { port } = /** @type {net.AddressInfo} */ (server.address());
  console.log(`listening on ${port}`);
});
