import js from "@eslint/js";

export default [
  js.configs.recommended,
  // tsc knows the browser's globals, and reports names that are not defined.
  { rules: { "no-undef": "off", eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
];
