// The ESLint rules for the board and its tests. Paths are relative to the repository's root,
// because tests/browser/run starts ESLint there.

import js from "@eslint/js";
import globals from "globals";

const htmlInjectionProperties = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map(
  (property) => ({
    property,
    message: "Use an `html` template instead, so that values are never parsed as HTML.",
  }),
);

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: ["src/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: { "no-restricted-properties": ["error", ...htmlInjectionProperties] },
  },
  // Functions passed to `evaluate` run in the page.
  {
    files: ["tests/**/*.js"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
