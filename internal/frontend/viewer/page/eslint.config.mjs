// The tools and the rules are the TypeScript client's.
import rules from "../../../../client/typescript/eslint.config.js";

const browser = ["Blob", "DecompressionStream", "Event", "HTMLElement", "HTMLInputElement", "Response", "TextDecoder", "URLSearchParams",
  "addEventListener", "atob", "clearTimeout", "dispatchEvent", "document", "fetch", "getComputedStyle", "history", "innerHeight", "location",
  "scrollTo", "scrollY", "sessionStorage", "setTimeout"];

export default [...rules, { languageOptions: { globals: Object.fromEntries(browser.map((name) => [name, "readonly"])) } }];
