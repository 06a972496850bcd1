import { start } from "polder-host";

const settings = new URLSearchParams(location.search);
const program = await start(new URL("store.wasm", import.meta.url), {
  bridge: settings.get("bridge") ?? undefined,
  functions: { port: async () => Number(settings.get("port")) },
});
const { redis } = program.exports;
const text = (bytes: Uint8Array) => new TextDecoder().decode(bytes);

// A hundred calls wait at once. Every fourth is cancelled, and the others get their words.
const controllers = Array.from({ length: 100 }, () => new AbortController());
const calls = controllers.map(({ signal }, at) => redis("BLPOP", `list ${at}`, "0", { signal }));
const answers = Promise.all(calls.map((call) => call.then(text, (error: Error) => error.name)));
while (!text(await redis("INFO", "clients")).includes("blocked_clients:100")) continue;
for (const [at, controller] of controllers.entries()) {
  if (at % 4 === 0) controller.abort();
  else await redis("RPUSH", `list ${at}`, `wörd ${at}`);
}

const sent = Uint8Array.from({ length: 10_000_000 }, () => Math.random() * 256);
await redis("SET", "large", sent);
const back: Uint8Array = await redis("GET", "large");
const isIntact = back.length === sent.length && back.every((byte, at) => byte === sent[at]);
document.body.append(JSON.stringify({ answers: await answers, isIntact }));
