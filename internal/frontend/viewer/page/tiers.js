// Says in words how prompts show each item. Nothing here is sampled.
import { card, el } from "./dom.js";
import { count, counted, stepRange, word } from "./format.js";
import { link } from "./route.js";

/** @import {Seen} from "./data.js" */

/** @type {Record<string, string>} */
const tierWords = { raw: "whole", low: "about half", medium: "about a fifth", high: "a line or two", folded: "folded away" };

/** @type {(item?: Item) => string} */
const tierOf = (item) => word(item?.tier ?? "TIER_FOLDED");

/** @type {(tier: string) => HTMLElement} */
const swatch = (tier) => el("i", { class: `swatch tier-${tier}` });

/**
 * @param {Item} [item] Unset: one that is folded.
 * @returns {HTMLElement}
 */
export function tierBadge(item) {
  const tier = tierOf(item);
  const size = item?.tokenCount && (tier === "folded" ? `${counted(item.tokenCount, "token")} recalled` : counted(item.tokenCount, "token"));
  const words = [tier === "folded" ? tierWords[tier] : `${tierWords[tier]} (${tier})`, size, item?.pinned && "pinned"];
  return el("span", { class: "tier", "data-tier": tier }, swatch(tier), words.filter(Boolean).join(" · "));
}

/**
 * @param {Seen} seen
 * @returns {HTMLElement}
 */
export function tierCounts({ items, prompt }) {
  const kept = items.filter((item) => tierOf(item) !== "folded");
  const oldest = kept.reduce((step, item) => Math.min(step, item.step), prompt.step);
  // A conversation numbers its items, so the newest says how many there are.
  const folded = items.reduce((most, { id = 0 }) => Math.max(most, id), 0) - kept.length;
  return el("p", { class: "legend" },
    Object.keys(tierWords).map((tier) => {
      const n = kept.filter((item) => tierOf(item) === tier).length;
      return n > 0 && el("span", {}, swatch(tier), `${count(n)} ${tierWords[tier]}`);
    }),
    (folded > 0 || oldest > 1) && el("span", {}, swatch("folded"), `${folded > 0 ? count(folded) : stepRange(1, oldest - 1)} ${tierWords.folded}`));
}

/** @type {(item: Item) => string} */
function itemName({ role, tool, id }) {
  if (tool) return `${tool} ${role === "ROLE_OUTPUT" ? "call" : "result"}`;
  return id ? (role === "ROLE_OUTPUT" ? "reply" : "user") : word(role);
}

/** @typedef {{first: number, last: number, rows: {name: string, tiers: string[]}[]}} Stretch Steps whose items fare alike. */

/**
 * @param {Seen[]} columns
 * @returns {Stretch[]} Every step before the last column's.
 */
function stretchesOf(columns) {
  const place = (/** @type {Item} */ item) => `${item.step} ${item.role} ${item.id}`;
  const lookups = columns.map(({ items }) => new Map(items.map((item) => [place(item), item])));
  const known = [...new Map(lookups.flatMap((lookup) => [...lookup])).values()];
  const byStep = Map.groupBy(known.sort((a, b) => (a.id ?? 0) - (b.id ?? 0) || b.role.localeCompare(a.role)), (item) => item.step);
  /** @type {Stretch[]} */
  const stretches = [];
  let previous = "";
  for (let step = 1; step < (columns.at(-1)?.prompt.step ?? 0); step++) {
    const tiersOf = (/** @type {Item=} */ item) => columns.map(({ prompt }, i) => (prompt.step > step ? tierOf(item && lookups[i].get(place(item))) : ""));
    const own = byStep.get(step) ?? [];
    const alike = Map.groupBy(own, itemName);
    const nameOf = (/** @type {Item} */ item) => itemName(item) + (alike.get(itemName(item))?.length === 1 ? "" : ` #${item.id}`);
    const rows = own.map((item) => ({ name: nameOf(item), tiers: tiersOf(item) }))
      .filter(({ tiers }) => tiers.some((tier) => tier && tier !== "folded"));
    const shape = JSON.stringify(rows) + Math.max(step, columns[0].prompt.step - 1);
    if (shape === previous) stretches[stretches.length - 1].last = step;
    else stretches.push({ first: step, last: step, rows: rows.length ? rows : [{ name: "", tiers: tiersOf(undefined) }] });
    previous = shape;
  }
  return stretches;
}

/**
 * A row for each item, and a column for each of some neighbouring steps' prompts.
 * @param {Seen[]} columns
 * @param {number} step
 * @returns {HTMLElement}
 */
export function tierMap(columns, step) {
  const chosen = columns.findIndex(({ prompt }) => prompt.step === step);
  const columnClass = (/** @type {number} */ i) => (i === chosen ? "cell chosen" : Math.abs(i - chosen) > 2 ? "cell far" : "cell");
  const rows = stretchesOf(columns).flatMap(({ first, last, rows }) => rows.map(({ name, tiers }) =>
    el("tr", { "data-first": first, "data-last": last, "data-item": name, "data-tier": tiers[chosen] },
      el("th", { scope: "row" }, link(first < step && { tab: "prompt", step, at: first }, { id: `row-${first}-${name}` }, `${stepRange(first, last)} ${name}`)),
      el("td", {}, tiers[chosen] ? tierWords[tiers[chosen]] : el("span", { class: "quiet" }, "yet to come")),
      tiers.map((tier, i) => el("td", { class: `${columnClass(i)} tier-${tier || "none"}` }, tier && el("span", { class: "unseen" }, tierWords[tier]))))));
  const note = "Each column is one step's prompt. Neighbouring steps that fare alike share rows, and an item with no row is folded away in all of these prompts.";
  const section = card("What the prompts keep of each item", rows.length ? note : "The first prompt has no history.",
    el("p", { class: "legend" }, Object.entries(tierWords).map(([tier, words]) => el("span", {}, swatch(tier), words))),
    el("table", { id: "tier-map" },
      el("thead", {}, el("tr", {}, el("th", { scope: "col" }, "Item"), el("th", { scope: "col" }, `At step ${step}`),
        columns.map(({ prompt }, i) => el("th", { scope: "col", class: columnClass(i) }, link({ step: prompt.step }, { id: `column-${prompt.step}` }, prompt.step))))),
      el("tbody", {}, rows)));
  section.id = "tiers";
  return section;
}
