// For servers that cannot be told to pick a port. Any other should listen on port 0.
import { once } from "node:events";
import { createServer } from "node:net";

/**
 * Loopback ports that were free a moment ago. They are held together, so no two are the same.
 * @param {number} count
 */
export async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map(
    (server) => /** @type {import("node:net").AddressInfo} */ (server.address()).port,
  );
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

export async function freePort() {
  return (await freePorts(1))[0];
}
