// Prints the API reference: the public headers that are named on standard input, less all that is not for users.
import { readFileSync } from "node:fs";

const token = /\/\/.*|\/\*.*?\*\/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\w+|\s+|::|./g;
const nesting = new Map([..."([{)]}"].map((bracket, index) => [bracket, index < 3 ? 1 : -1]));

/** Takes the tokens up to and with the bracket that closes one just taken. @param {string[]} tokens */
function takeBracketed(tokens) {
  let text = "";
  for (let depth = 1; depth > 0; text += tokens.shift()) depth += nesting.get(tokens[0]) ?? 0;
  return text;
}

/** Takes the blank lines and comments that come next. @param {string[]} tokens */
function takeComments(tokens) {
  let text = "";
  while (/^(\s|\/\/)/.test(tokens[0] ?? "")) text += tokens.shift();
  return text;
}

/**
 * Takes one declaration or access label, and gives it without a function's body.
 * @param {string[]} tokens
 * @returns {string}
 */
function takeDeclaration(tokens) {
  for (let text = "", outline = ""; ;) {
    const next = /** @type {string} */ (tokens.shift());
    const head = outline.replace(/^template <.*>\n\s*/, "").replace(/operator[^\s(]+/, "operator");
    if (next === ";" || (next === ":" && /^(public|protected|private)$/.test(head)))
      return text + next;
    if (next === "{" && /^(namespace|class|struct)\b/.test(head)) {
      const scope = `${text}{${takeScope(tokens, !head.startsWith("class"))}${tokens.shift()}`;
      return head.startsWith("namespace") ? scope : scope + takeDeclaration(tokens);
    }
    if (next === "{" && /^[^=]*\([^]*\s$/.test(head)) {
      takeBracketed(tokens);
      return `${text.replace(/(?<=\)|noexcept)\s+: [^]*/, "").trimEnd()};`;
    }
    outline += next;
    text += nesting.has(next) ? next + takeBracketed(tokens) : next;
  }
}

/**
 * Takes the declarations up to the end of a scope, and gives those that users may name.
 * @param {string[]} tokens
 * @param {boolean} isVisible
 */
function takeScope(tokens, isVisible) {
  let text = "";
  for (;;) {
    const comments = takeComments(tokens);
    if (!tokens.length || tokens[0] === "}") return text + comments.replace(/\n\s*(?=\n)/, "");
    let declaration = takeDeclaration(tokens);
    if (/^ +$/.test(tokens[0]) && tokens[1].startsWith("//"))
      declaration += tokens.splice(0, 2).join("");
    if (declaration.endsWith(":")) isVisible = declaration !== "private:";
    const isInternal =
      /^(TEST_P|namespace (\w+::)*detail|friend (struct|class)|(struct|class) \w+;)/.test(
        declaration,
      );
    if (isVisible && !isInternal) text += comments + declaration;
  }
}

/** @param {string} header */
function outlineOf(header) {
  const source = readFileSync(header, "utf8")
    .replace(/\n? *\/\/ NOLINT.*/g, "")
    .replace(/^#define (POLDER_(?!DETAIL)\w+\(.*?\))(.*\\\n)*.*/gm, "POLDER_MACRO $1;")
    .replace(/^\/\/ .*\n(?=#(define|if))/gm, "")
    .replace(/^#(.*\\\n)*.*\n/gm, "");
  return takeScope(source.match(token) ?? [], true)
    .replace(/ : private \S+/g, "")
    .replace(/(?<=^using \w+ = )detail::.*/gm, "/* see above */;")
    .replace(/POLDER_MACRO (.*);/g, "#define $1")
    .replace(/^(namespace polder \{|\} {2}\/\/ namespace polder)$/gm, "")
    .replace(/^(?=\} {2}\/\/ namespace)/gm, "\n")
    .replace(/\n{3,}/g, "\n\n")
    .trim();
}

/** @param {string} header */
const libraryOf = (header) => header.match(/(\w+)\/include\//)?.[1].replace("runtime", "polder");
/** @param {string} header */
const nameOf = (header) => header.replace(/.*\/include\/polder\//, "");

const outlines = new Map(
  readFileSync(0, "utf8")
    .split("\n")
    .filter((header) => header && !header.includes("/detail/"))
    .map((header) => [header, outlineOf(header)]),
);
const headers = [...outlines.keys()].filter((header) => outlines.get(header));
for (const [header, outline] of outlines) {
  const code = outline.replace(/\/\/.*/g, "");
  if (code.includes("detail::")) throw new Error(`${header} shows users a name from detail`);
  const droppable = code.match(
    /(?<!\[\[nodiscard]] (\w+ )?)(?<=^ *(\w+ )?)Result<.*> [\w:]+(\(\))?\(/m,
  );
  if (droppable) throw new Error(`${header}: ${droppable[0]}) needs [[nodiscard]]`);
}
const libraries = [...new Set(["polder", ...headers.map(libraryOf)])];
/** @param {string | undefined} library */
const headersOf = (library) => headers.filter((header) => libraryOf(header) === library);

console.log(`# API reference

\`./dev format\` makes this page from the public headers. Names are in the namespace \`polder\`.
\`polder_program()\` links \`polder::polder\`, whose headers \`<polder/polder.hpp>\` includes.
`);
for (const library of libraries) {
  const names = headersOf(library).map(nameOf);
  const links = names.map((name) => `[${name}](#${name.replace(/[./]/g, "")})`);
  console.log(`- \`polder::${library}\`: ${links.join(", ")}`);
}
for (const header of libraries.flatMap(headersOf)) {
  console.log(`\n## ${nameOf(header)}\n\n\`\`\`c++\n${outlines.get(header)}\n\`\`\``);
}
