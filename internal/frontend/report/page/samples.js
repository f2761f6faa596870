import { page } from "./data.js";
import { button, card, chooser, count, el } from "./dom.js";

/** @import {Run, Sample} from "./data.js" */

// Only these many rows are ever in the document, which keeps a large suite quick.
const rowsPerPage = 25;

/**
 * @param {Run} run
 * @param {number} scorer
 * @returns {{kind: string, sign: string}} How a run did by one scorer.
 */
export function markOf(run, scorer) {
  const score = run.scores?.[scorer];
  if (run.verdict === "failed") return { kind: "failed", sign: "!" };
  if (!score) return run.verdict === "wrong" ? { kind: "wrong", sign: "✗" } : { kind: "passed", sign: "·" };
  if (score.value === null) return { kind: "unscored", sign: "?" };
  const sign = score.value === 1 ? "✓" : score.value === 0 ? "✗" : count(score.value);
  return { kind: score.value >= 1 ? "passed" : "wrong", sign };
}

/**
 * Draws the samples, with a link to each run.
 * @param {Sample[]} samples
 * @returns {{root: HTMLElement, setScorer: (index: number) => void}}
 */
export function sampleList(samples) {
  const rows = samples.map((sample) => ({ sample, runs: /** @type {number[]} */ ([]) }));
  page.runs.forEach((run, index) => rows[run.sample].runs.push(index));
  const view = { scorer: 0, filter: 0, search: "", first: 0 };
  const kinds = (/** @type {number[]} */ runs) => runs.map((index) => markOf(page.runs[index], view.scorer).kind);
  /** @type {Record<string, (runs: number[]) => boolean>} */
  const filters = {
    all: () => true,
    "not passed": (runs) => kinds(runs).some((kind) => kind !== "passed"),
    "runs disagree": (runs) => new Set(kinds(runs)).size > 1,
    "failed or unscored": (runs) => kinds(runs).some((kind) => kind === "failed" || kind === "unscored"),
  };
  const [body, place] = [el("tbody"), el("span", { class: "quiet", id: "place" })];
  const previous = button("Previous", () => update({ first: view.first - rowsPerPage }));
  const next = button("Next", () => update({ first: view.first + rowsPerPage }));

  /** @param {Partial<typeof view>} change */
  function update(change) {
    Object.assign(view, { first: 0 }, change);
    const matches = (/** @type {string | undefined} */ text) => text?.toLowerCase().includes(view.search);
    const chosen = rows.filter(({ sample, runs }) => Object.values(filters)[view.filter](runs) &&
      (!view.search || [sample.id, sample.input, sample.target].some(matches) || runs.some((index) => matches(page.runs[index].answer))));
    const shown = chosen.slice(view.first, view.first + rowsPerPage);
    body.replaceChildren(...shown.map(({ sample, runs }) => sampleRow(sample, runs, view.scorer)));
    place.textContent = chosen.length ? `${view.first + 1}–${view.first + shown.length} of ${chosen.length}` : "No sample matches";
    previous.disabled = view.first === 0;
    next.disabled = view.first + rowsPerPage >= chosen.length;
  }

  const search = el("input", { type: "search", placeholder: "Search ids, inputs, targets, answers", "aria-label": "Search" });
  search.addEventListener("input", () => update({ search: search.value.toLowerCase() }));
  update({});
  const root = card("Samples", "Each mark is a run: ✓ right, ✗ wrong, ! failed, ? unscored. Open one to see its steps.",
    el("div", { class: "tools" }, chooser("Show", Object.keys(filters), (filter) => update({ filter })), search, el("span", { class: "gap" }), place, previous, next),
    el("div", { class: "scroll" }, el("table", { id: "samples" },
      el("thead", {}, el("tr", {}, ["Sample", "Input", "Target", ...(page.variants ?? []).map((v) => v.name)].map((name) => el("th", {}, name)))),
      body)));
  return { root, setScorer: (scorer) => update({ scorer }) };
}

/**
 * @param {Sample} sample
 * @param {number[]} runs
 * @param {number} scorer
 * @returns {HTMLElement}
 */
function sampleRow(sample, runs, scorer) {
  const link = (/** @type {number} */ index) => {
    const run = page.runs[index];
    const { kind, sign } = markOf(run, scorer);
    return el("a", { class: `mark ${kind}`, href: `#run=${index}`, title: (run.error ?? run.answer)?.slice(0, 300), "aria-label": `${kind}, epoch ${run.epoch}` }, sign);
  };
  return el("tr", {},
    el("td", { class: "clip" }, sample.id),
    el("td", { class: "clip wide", title: sample.input }, sample.input),
    el("td", { class: "clip", title: sample.target }, sample.target),
    (page.variants ?? []).map((_, variant) => el("td", { class: "marks" }, runs.filter((index) => page.runs[index].variant === variant).map(link))));
}
