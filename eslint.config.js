import js from "@eslint/js";
import globals from "globals";

// These also run in pages and workers, so they may use only what Node.js and browsers share.
const portable = ["web/host/**", "web/bridge/protocol/**"];
const page = ["web/demo/page/**", "starter/web/**"];

export default [
  { ignores: ["build/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: portable, languageOptions: { globals: globals["shared-node-browser"] } },
  { files: page, languageOptions: { globals: globals.browser } },
  { ignores: [...portable, ...page], languageOptions: { globals: globals.nodeBuiltin } },
];
