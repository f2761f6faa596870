// The tools and the rules are the TypeScript client's.
import rules from "../../../client/typescript/eslint.config.js";

const browser = ["Blob", "DecompressionStream", "Response", "URLSearchParams", "addEventListener", "atob", "document",
  "getComputedStyle", "history", "location", "scrollTo", "scrollY"];

export default [...rules, { languageOptions: { globals: Object.fromEntries(browser.map((name) => [name, "readonly"])) } }];
