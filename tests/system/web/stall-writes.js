// Loaded into run.js, it holds back the bridge's write of "last words" until SIGUSR2. A peer that
// really stalls would first have to fill the kernel's buffers, whose size a test cannot know.
import { once } from "node:events";
import { Socket } from "node:net";

const released = once(process, "SIGUSR2");
const write = Socket.prototype._write;

Socket.prototype._write = function (bytes, ...rest) {
  const proceed = () => write.call(this, bytes, ...rest);
  if (Buffer.from("last words").equals(Buffer.from(bytes))) released.then(proceed);
  else proceed();
};
