// Certificates, sites and servers for the tests of the protocols.
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { promisify } from "node:util";

import { freePorts } from "../support/ports.js";
import { launch, root, scratchDirectory, serve } from "../support/programs.js";

export const run = promisify(execFile);

/** curl without the user's settings or proxy. */
export async function curl(...args) {
  return (await run("curl", ["-q", "-sS", "--noproxy", "*", "--max-time", "60", ...args])).stdout;
}

/** A function that gives the path of one of the test certificates or keys. */
export function makeCertificates(t) {
  const folder = scratchDirectory(t);
  const script = join(root, "tests/protocols/certificates.cmake");
  execFileSync("cmake", [`-DFOLDER=${folder}`, "-P", script]);
  return (name) => join(folder, name);
}

/** A new folder `site` with these files, and a file `secret` beside it. */
export function makeSite(t, files = {}) {
  const site = join(scratchDirectory(t), "site");
  mkdirSync(site);
  for (const [name, content] of Object.entries({ ...files, "../secret": "outside the root" })) {
    mkdirSync(dirname(join(site, name)), { recursive: true });
    writeFileSync(join(site, name), content);
  }
  return site;
}

export function serveHttps(t, certificate, name, args = []) {
  const identity = ["--cert", certificate(`${name}.pem`), "--key", certificate(`${name}.key`)];
  return serve(t, "http_server", [...identity, ...args]);
}

/** Starts nginx with a server for each list of directives, and gives their ports. */
export async function startNginx(t, servers) {
  const folder = scratchDirectory(t);
  const ports = await freePorts(servers.length);
  const blocks = servers.map(
    (each, index) => `server { listen 127.0.0.1:${ports[index]} ${each} }`,
  );
  const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (name) => `${name}_temp_path ${folder};`,
  );
  writeFileSync(
    join(folder, "nginx.conf"),
    `daemon off; master_process off; pid ${folder}/pid; events {}
     http { access_log off; ${paths.join(" ")} ${blocks.join("\n")} }`,
  );
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const nginx = launch(t, "nginx", ["-e", "stderr", "-c", join(folder, "nginx.conf")], { env });
  while (nginx.child.exitCode === null) {
    const socket = connect(ports.at(-1), "127.0.0.1");
    const isUp = await once(socket, "connect").catch(() => false);
    socket.destroy();
    if (isUp) return ports;
    await pause(20);
  }
  throw new Error((await nginx.ended).output);
}
