// examples/posix/locker.cpp against a real PostgreSQL, with clients that leave at any moment.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect } from "node:http2";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { WebSocket } from "ws";

import { curl, run } from "../../protocols/support.js";
import { launchChromium } from "../../support/chromium.js";
import { scratchDirectory, until } from "../../support/programs.js";
import { startPostgres } from "./servers.js";

// A file named "stuck" would hold its row's lock for ten minutes.
const trap = `
  CREATE FUNCTION dawdle() RETURNS trigger AS $$ BEGIN
    PERFORM pg_sleep(CASE NEW.name WHEN 'stuck' THEN 600 ELSE random() / 100 END); RETURN NULL;
  END $$ LANGUAGE plpgsql;
  CREATE TRIGGER slow AFTER INSERT OR UPDATE ON files FOR EACH ROW EXECUTE FUNCTION dawdle()`;

const others = "backend_type = 'client backend' AND pid <> pg_backend_pid()";

async function logIn(url, name, password = "secret") {
  const reply = await fetch(`${url}/login`, {
    method: "POST",
    body: new URLSearchParams({ name, password }),
  });
  const headers = { cookie: reply.headers.get("set-cookie")?.split(";")[0] };
  return {
    name,
    headers,
    status: reply.status,
    async put(file, content, signal) {
      const body = new FormData();
      body.append("file", new Blob([content]), file);
      assert.equal(
        (await fetch(`${url}/files`, { method: "POST", body, headers, signal })).status,
        201,
      );
    },
    async get(file, signal) {
      const reply = await fetch(`${url}/files/${encodeURIComponent(file)}`, { headers, signal });
      return reply.ok ? Buffer.from(await reply.arrayBuffer()) : reply.status;
    },
  };
}

async function usageOf(url, { headers }) {
  const session = connect(url);
  const call = session.request({
    ":method": "POST",
    ":path": "/locker.Locker/Usage",
    "content-type": "application/grpc",
    ...headers,
  });
  const answer = await buffer(call.end(Buffer.alloc(5)));
  session.close();
  return answer.subarray(7).toString();
}

async function leaveAtRandom(user) {
  await user.put("own", user.name);
  for (let round = 0; round < 40; ++round) {
    const signal = AbortSignal.timeout(Math.floor(Math.random() * 40));
    const calls = [
      user.put(round % 4 ? "own" : "stuck", user.name, signal),
      user.get("own", signal).then((content) => assert.equal(String(content), user.name)),
    ];
    for (const { reason } of await Promise.allSettled(calls)) {
      if (reason && reason.name !== "TimeoutError") throw reason;
    }
  }
  assert.equal(String(await user.get("own")), user.name);
  assert.equal(await user.get("stuck"), 404);
}

const oddNames = [
  'say "hi".txt',
  "a; b=c.txt",
  "naïve 世界 🙂.png",
  "100%25 + more",
  "back\\slash\\",
  " spaces ",
  "line\nbreak",
  "-",
  "'); --",
];

const contentOf = (name) => Buffer.from(`\r\n--\0${name}\r\n`);

async function uploadWithChromium(t, url) {
  const browser = await launchChromium();
  t.after(() => browser.close());
  const page = await browser.newPage();
  const submit = async (form, fill) => {
    await page.goto(`${url}/login`);
    await page.setContent(`<form accept-charset=utf-8 method=post ${form}<button></button></form>`);
    await fill();
    await Promise.all([page.waitForEvent("load"), page.click("button")]);
  };
  await submit("action=/login><input name=name><input name=password value=secret>", () =>
    page.fill("[name=name]", "chromium é&=+"),
  );
  const files = oddNames.map((name) => ({ name, mimeType: "text/plain", buffer: contentOf(name) }));
  await submit(
    "action=/files enctype=multipart/form-data><input name=a><input type=file name=none><input type=file name=f multiple>",
    () => page.setInputFiles("[name=f]", files),
  );
  return "chromium é&=+";
}

async function uploadWithCurl(t, url) {
  const folder = scratchDirectory(t);
  const jar = ["-f", "-b", join(folder, "jar"), "-c", join(folder, "jar")];
  await curl(...jar, "-F", "name=curl", "-F", "password=secret", `${url}/login`);
  const files = oddNames.flatMap((name) => {
    writeFileSync(join(folder, name), contentOf(name));
    return ["-F", `f=@"${join(folder, name).replace(/["\\]/g, "\\$&")}"`];
  });
  await curl(...jar, ...files, `${url}/files`);
  return "curl";
}

/** `start` runs the service with the arguments that it is given. */
export async function checkLocker(t, start) {
  const postgres = await startPostgres(t);
  const sql = async (text) => (await run("psql", ["-XAtc", text, postgres.settings])).stdout.trim();
  const service = start(["--listen", "127.0.0.1:0", "--database", postgres.settings]);
  const url = `http://${(await service.waitFor(/listening on (\S+)\n/))[1]}`;
  await sql(trap);

  const users = await Promise.all(
    Array.from({ length: 12 }, (_, index) => logIn(url, `o'user ${index}`)),
  );
  const [ann, bob] = users;
  const stranger = await logIn(url, ann.name, "wrong");
  const photo = randomBytes(3_000_000);
  await ann.put('my "photo" é.png', photo);
  assert.ok(photo.equals(await ann.get('my "photo" é.png')));
  assert.deepEqual(
    [stranger.status, await stranger.get("x"), await bob.get('my "photo" é.png')],
    [403, 401, 404],
  );
  assert.deepEqual([await usageOf(url, ann), await usageOf(url, bob)], ["2930 kB", "0 bytes"]);

  for (const upload of [uploadWithChromium, uploadWithCurl]) {
    const user = await logIn(url, await upload(t, url));
    for (const name of oddNames)
      assert.deepEqual(await user.get(name), contentOf(name), `${user.name}: ${name}`);
  }

  const sockets = [];
  for (const { headers, name } of [ann, bob]) {
    const socket = new WebSocket(`${url}/room`, { headers });
    t.after(() => socket.terminate());
    await once(socket, "open");
    sockets.push(socket);
    const heard = sockets.map(async (each) => String((await once(each, "message"))[0]));
    socket.send("hello ".repeat(500));
    for (const each of heard) assert.equal(await each, `${name}: ${"hello ".repeat(500)}`);
  }

  await Promise.all(users.map(leaveAtRandom));
  const leftovers = `SELECT count(*) FROM pg_stat_activity WHERE ${others} AND
    (state <> 'idle' OR pid IN (SELECT pid FROM pg_locks))`;
  await until(t, async () => (await sql(leftovers)) === "0");

  // The pool notices that its connections have been ended.
  await sql(`SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE ${others}`);
  assert.equal(String(await bob.get("own")), bob.name);
  service.child.kill("SIGTERM");
  assert.deepEqual(await service.ended, { status: 0, output: `listening on ${url.slice(7)}\n` });
  await postgres.stop();
}
