// Real servers that answer nobody until everybody has asked. So calls that take turns never end.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { makeCertificates, serveWithNode, startNginx } from "../../protocols/support.js";
import {
  freePort,
  launch,
  runToEnd,
  scratchDirectory,
  target,
  until,
} from "../../support/programs.js";
import { launchRedis } from "../../support/redis.js";
import { openTab } from "../../support/tab.js";

/**
 * Checks a library's calls. `meeting` gives the arguments of `library_clients` for calls
 * that wait for each other, and `endless` are those for calls that get no answer.
 */
export async function checkCalls(t, count, { meeting, endless }) {
  const run =
    target === "web"
      ? (await openTab(t)).runToEnd
      : (name, args) => runToEnd(t, name, args, { env: { POLDER_WORKERS: "2" } });
  const expect = async (args, answer) => {
    const { status, output } = await run("library_clients", [...args, "--count", String(count)]);
    assert.match(output, new RegExp(`^${count} x ${answer}\n0 descriptors left open`));
    assert.equal(status, 0, output);
    t.diagnostic(output.trim().replace("\n", "; "));
  };
  await meeting(count, (args) => expect(args, "together"));
  await expect([...endless, "--timeout", "200"], "cooperative call: timed out");
}

export async function startWeb(t, scheme) {
  const waiting = [];
  const origin = await serveWithNode(t, ({ url }, response) => {
    if (url !== "/never" && waiting.push(response) === Number(url.slice(1))) {
      for (const each of waiting.splice(0)) each.end("together");
    }
  });
  const certificate = makeCertificates(t);
  const identity = `ssl_certificate ${certificate("localhost.pem")}; ssl_certificate_key ${certificate("localhost.key")};`;
  const [port] = await startNginx(t, [
    `backlog=2048 ${scheme === "https" ? `ssl; ${identity}` : ";"}
     error_log stderr crit; location / { proxy_pass ${origin.url}; }`,
  ]);
  const to = `127.0.0.1:${port}`;
  const ca = certificate("root.pem");
  const get = (path) => [
    "--library",
    "libcurl",
    "--to",
    to,
    "--ca",
    ca,
    "--url",
    `${scheme}://${to}/${path}`,
  ];
  return { meeting: (count, ask) => ask(get(count)), endless: get("never") };
}

export async function startRedis(t, library = "hiredis") {
  const port = await launchRedis(t);
  const tell = (...words) =>
    launch(t, "redis-cli", ["-h", "127.0.0.1", "-p", port, ...words]).ended;
  const send = (command) => [
    "--library",
    library,
    "--to",
    `127.0.0.1:${port}`,
    "--command",
    command,
  ];
  async function release(count) {
    const isFull = async () =>
      (await tell("INFO", "clients")).output.includes(`blocked_clients:${count}\r`);
    await until(t, isFull);
    await tell("RPUSH", "gate", ...Array(count).fill("together"));
  }
  return {
    meeting: (count, ask) => Promise.all([ask(send("BLPOP gate 0")), release(count)]),
    endless: send("BLPOP never 0"),
  };
}

/** With `certificate`, it takes only TLS and the password "secret". */
export async function startPostgres(t, certificate) {
  const port = String(await freePort());
  const directory = scratchDirectory(t);
  chmodSync(directory, 0o777);
  const nobody = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {}; // PostgreSQL refuses root.
  const options = { ...nobody, cwd: directory, killSignal: "SIGQUIT" };
  const tool = (name, words, ...more) =>
    launch(t, join("/usr/lib/postgresql/15/bin", name), [...words.split(" "), ...more], options);
  const created = await tool("initdb", "--no-sync --no-locale -A trust -U tester data").ended;
  assert.equal(created.status, 0, created.output);
  const single = tool("postgres", "--single -D data postgres");
  single.child.stdin.end("CREATE SEQUENCE arrivals\nALTER ROLE tester PASSWORD 'secret'\n");
  await single.ended;
  if (certificate) {
    const copy = ["-m600", certificate("localhost.pem"), certificate("localhost.key"), "data"];
    execFileSync("install", [...(nobody.uid ? [`-o${nobody.uid}`] : []), ...copy], {
      cwd: directory,
    });
    writeFileSync(
      join(directory, "data/pg_hba.conf"),
      "hostssl all all 127.0.0.1/32 scram-sha-256\n",
    );
  }
  const tls = certificate
    ? ["-l", "--ssl_cert_file=localhost.pem", "--ssl_key_file=localhost.key"]
    : [];
  const server = tool("postgres", `-D data -h 127.0.0.1 -p ${port} -N 250 -k`, "", ...tls);
  await server.waitFor(/ready to accept connections/);

  const send = (query) => ["--library", "libpq", "--to", `127.0.0.1:${port}`, "--command", query];
  const meet = (count) => `DO $$ BEGIN
    PERFORM nextval('arrivals');
    WHILE (SELECT last_value FROM arrivals) < ${count} LOOP PERFORM pg_sleep(0.05); END LOOP;
  END $$; SELECT 'together'`;
  return {
    meeting: (count, ask) => ask(send(meet(count))),
    endless: send("SELECT pg_sleep(600)"),
    settings: `host=127.0.0.1 port=${port} user=tester dbname=postgres gssencmode=disable`,
    stop: () => server.child.kill("SIGQUIT") && server.ended,
  };
}
