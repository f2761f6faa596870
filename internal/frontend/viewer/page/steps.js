// Draws texts, messages and steps.
import { button, el } from "./dom.js";
import { entriesOf, itemKey, readableArguments, seconds } from "./entries.js";
import { count, counted, describeUsage } from "./format.js";
import { tierBadge } from "./tiers.js";

/** @import {Child} from "./dom.js" */
/** @import {Entry} from "./entries.js" */

/**
 * @param {string} text
 * @param {string} [find]
 * @returns {(Node | string)[]} The text, with the first 1,000 matches marked.
 */
export function marked(text, find) {
  if (!find) return [text];
  const pieces = text.split(new RegExp(`(${find.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "iu"));
  return [...pieces.slice(0, 2000).map((piece, i) => (i % 2 ? el("mark", {}, piece) : piece)), pieces.slice(2000).join("")];
}

/**
 * A long text shows its start and a button for the rest, unless it holds what is looked for.
 * @param {string} text
 * @param {string} [find]
 * @returns {HTMLElement[]}
 */
export function longText(text, find) {
  const lines = text.split("\n");
  const start = lines.slice(0, 16).join("\n").slice(0, 2000);
  const match = find ? text.toLowerCase().indexOf(find.toLowerCase()) : -1;
  if (text.length < start.length + 300 || (match >= 0 && text.length < 100_000)) return [el("pre", {}, text ? marked(text, find) : el("i", { class: "quiet" }, "empty"))];
  const pre = el("pre", {}, marked(start, find));
  const showAll = `Show all ${lines.length > 16 ? counted(lines.length, "line") : counted(text.length, "character")}${match >= 0 ? ", with the match" : ""}`;
  return [pre, button(showAll, (pressed) => {
    const opens = pressed.ariaExpanded === "false";
    pre.replaceChildren(...marked(opens ? text : start, find));
    [pressed.ariaExpanded, pressed.textContent] = [String(opens), opens ? "Show less" : showAll];
    if (!opens) pressed.scrollIntoView({ block: "nearest" });
  }, { class: "more", "aria-expanded": "false" })];
}

/**
 * Only pictures that are in the reply are drawn, so the page fetches nothing from elsewhere.
 * @param {Media[]} [media]
 * @returns {HTMLElement[]}
 */
export function mediaOf(media = []) {
  return media.map(({ mimeType = "a file", data, url }) => (data && /^image\/(png|jpeg|gif|webp)$/.test(mimeType)
    ? el("img", { src: `data:${mimeType};base64,${data}`, alt: "A picture in the message" })
    : el("p", { class: "note" }, `${mimeType}${url ? ` at ${url}` : ""}`)));
}

/**
 * @param {string} kind
 * @param {Child[]} heading
 * @param {(Child | Child[])[]} content
 * @returns {HTMLElement}
 */
export function bubble(kind, heading, ...content) {
  return el("div", { class: `message ${kind}` }, el("p", { class: "role" }, heading), ...content);
}

/**
 * @param {Entry} entry
 * @param {string} [find]
 * @param {Child[]} [badges]
 * @returns {HTMLElement}
 */
function entryBubble({ part, text, tool, failed, note, media }, find, badges = []) {
  const name = part === "arguments" ? `calls ${tool}` : part === "result" ? `result of ${tool}` : part;
  return bubble(failed ? `${part} error` : part, [el("b", {}, name), failed && el("span", { class: "trouble" }, "failed"), note && el("span", {}, note), ...badges],
    longText(part === "arguments" ? readableArguments(text) : text, find), mediaOf(media));
}

/**
 * @param {Step} step
 * @returns {string}
 */
export function stepCost(step) {
  return [`prompt of ${count(step.promptTokens)} tokens`, describeUsage(step.usage), seconds(step.duration)].filter(Boolean).join(" · ");
}

/**
 * @param {Step} step
 * @param {string} [find]
 * @returns {HTMLElement[]} All that the step gave.
 */
export function stepBody(step, find) {
  return [
    ...(step.warnings ?? []).map((warning) => el("p", { class: "warning" }, `Warning: ${warning}`)),
    ...entriesOf(step).map((entry) => entryBubble(entry, find)),
    ...(step.judgements ?? []).map(({ verdict, reply = "" }) =>
      bubble("judge", [el("b", {}, `judge: ${verdict === undefined ? "unreadable" : verdict ? "yes" : "no"}`)], longText(reply, find))),
  ];
}

/**
 * Draws earlier steps whole, each item with its tier in one prompt.
 * @param {Step[]} steps
 * @param {Item[]} items
 * @param {string} [find]
 * @returns {HTMLElement[]}
 */
export function historyOf(steps, items, find) {
  const byKey = Map.groupBy(items, itemKey);
  return steps.map((step) => {
    const entries = entriesOf(step).filter(({ item }) => item);
    return el("div", { class: "past", "data-step": step.number }, el("h3", {}, `Step ${step.number}`), entries.map((entry) => {
      // An opening and the user's next turn share a key, and so do the parts of one message.
      const [alike, own] = [entries.filter(({ item }) => item === entry.item), byKey.get(entry.item ?? "") ?? [undefined]];
      return entryBubble(entry, find, (own.length === alike.length ? [own[alike.indexOf(entry)]] : own).map(tierBadge));
    }));
  });
}
