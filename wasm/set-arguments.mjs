// Copies a `wasihttp` component with a command line and an environment in it, since its world has no arguments.
// `backends/wasihttp/c_library.cpp` has the format.
import { readFileSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";

const usage = "usage: node set-arguments.mjs FROM TO [--env NAME=VALUE]... [-- ARGUMENT...]";
const mark = Buffer.from("polder's arguments:");
const room = 8192 - mark.length;

try {
  const { positionals, values } = parseArgs({
    allowPositionals: true,
    options: { env: { type: "string", multiple: true, default: [] } },
  });
  const [from, to, ...args] = positionals;
  if (!to) throw new Error(usage);
  const malformed = values.env.find((variable) => variable.indexOf("=") < 1);
  if (malformed !== undefined) throw new Error(`--env takes NAME=VALUE, not "${malformed}"`);
  const entries = [...args.map((text) => `a${text}\0`), ...values.env.map((text) => `e${text}\0`)];
  const settings = Buffer.from(entries.join(""));
  if (settings.length >= room)
    throw new Error(`the arguments and variables may take ${room - 1} bytes in all`);

  const component = readFileSync(from);
  const found = component.indexOf(mark);
  if (found < 0)
    throw new Error(`${from} is no wasihttp program that reads its arguments or its environment`);
  const start = found + mark.length;
  settings.copy(component.fill(".", start, start + room), start);
  writeFileSync(to, component);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
