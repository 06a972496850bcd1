import { freePort, launch, scratchDirectory } from "./programs.js";

/** Starts a real Redis on loopback, and gives its port. */
export async function launchRedis(t) {
  const port = String(await freePort());
  const settings = ["--bind", "127.0.0.1", "--port", port, "--tcp-backlog", "2048", "--save", ""];
  const server = launch(t, "redis-server", [...settings, "--dir", scratchDirectory(t)]);
  await server.waitFor(/Ready to accept connections/);
  return port;
}
