import { colourOf, frame, legend, sizeChart } from "./charts.js";
import { page } from "./data.js";
import { card, count, el, svg } from "./dom.js";

/** @import {Estimate, VariantResult} from "./data.js" */

/**
 * Draws a suite's figures for one scorer, or for none.
 * @param {VariantResult[]} variants
 * @param {number} scorer
 * @returns {HTMLElement[]}
 */
export function summary(variants, scorer) {
  const names = variants.map((variant) => variant.name);
  const sizes = (page.variants ?? []).map((v) => ({ sizes: v.meanSizes, most: v.maxSizes, budget: v.budget }));
  const scored = scorer < variants[0].scores.length;
  return [
    card(scored ? `Scores: ${variants[0].scores[scorer].scorer}` : "Runs",
      scored ? "Means with 95% intervals. A difference is from the first variant, paired by sample, and bold where its interval excludes zero. Failed and unscored runs are left out of the scores." : "",
      el("div", { class: "scroll" }, scoreTable(variants, scorer))),
    el("div", { class: "pair" },
      scored && card("Score against tokens", "Higher and further left is better.", tokenChart(variants, scorer), legend(names)),
      card("Prompt size by step", "The mean over runs, shaded up to the largest.", sizeChart(sizes).root, legend(names)),
    ),
  ];
}

/**
 * @param {VariantResult[]} variants
 * @param {number} scorer
 * @returns {{from: number, to: number}} A range that holds every finite interval, and 0 to 1.
 */
function scoreRange(variants, scorer) {
  const ends = variants.flatMap((v) => {
    const value = v.scores[scorer]?.value;
    return value ? [Number(value.low), value.mean, Number(value.high)].filter(Number.isFinite) : [];
  });
  return { from: Math.min(0, ...ends), to: Math.max(1, ...ends) };
}

/**
 * @param {VariantResult[]} variants
 * @param {number} scorer
 * @returns {HTMLElement}
 */
function scoreTable(variants, scorer) {
  const scored = scorer < variants[0].scores.length;
  const compared = scored && variants.length > 1;
  const headings = (/** @type {string[]} */ ...names) => names.map((name) => el("th", { class: "number" }, name));
  const numbers = (/** @type {(string | number)[]} */ ...values) => values.map((value) => el("td", { class: "number" }, value));
  const trouble = (/** @type {number} */ n) => el("td", { class: n ? "number trouble" : "number quiet" }, n);
  const rows = variants.map((v, i) => {
    const score = v.scores[scorer];
    const stops = Object.entries(v.stopReasons).map(([reason, n]) => `${reason.toLowerCase()}: ${n}`).join(", ");
    return el("tr", {},
      el("th", { scope: "row" }, el("i", { class: `swatch ${colourOf(i)}` }), v.name),
      scored && [estimateCell(score.value, false), el("td", { class: "bar" }, score.value && intervalBar(score.value, scoreRange(variants, scorer), i))],
      compared && (i === 0 ? el("td", { class: "number quiet" }, "baseline") : estimateCell(score.difference, true)),
      el("td", { class: "number", title: stops }, v.runs), trouble(v.failed), trouble(v.noAnswer), scored && trouble(score.unscored),
      numbers(count(Number(v.steps) / (v.runs || 1)), count(Math.round(modelTokens(v))), v.usage.costUsd === undefined ? "–" : `$${v.usage.costUsd.toFixed(4)}`),
    );
  });
  return el("table", { id: "scores" },
    el("thead", {}, el("tr", {}, el("th", {}, "Variant"), scored && [...headings("Score"), el("th", { class: "bar" })], compared && headings("Difference"),
      headings("Runs", "Failed", "No answer"), scored && headings("Unscored"), headings("Steps/run", "Tokens/run", "Cost"))),
    el("tbody", {}, rows));
}

/**
 * @param {Estimate | undefined} estimate
 * @param {boolean} signed
 * @returns {HTMLElement}
 */
function estimateCell(estimate, signed) {
  if (!estimate) return el("td", { class: "number quiet" }, "no samples");
  const [low, high] = [Number(estimate.low), Number(estimate.high)];
  const figure = (/** @type {number} */ n) => (signed && n > 0 ? "+" : "") + n.toFixed(3).replace("-", "−").replace("Infinity", "∞");
  return el("td", { class: "number" },
    el(!signed || low > 0 || high < 0 ? "b" : "span", {}, figure(estimate.mean)),
    el("small", {}, `${figure(low)} to ${figure(high)}, n = ${estimate.count}`));
}

/**
 * @param {Estimate} estimate
 * @param {{from: number, to: number}} range
 * @param {number} variant
 * @returns {SVGElement}
 */
function intervalBar(estimate, { from, to }, variant) {
  const x = (/** @type {number | string} */ value) => 6 + 188 * Math.max(0, Math.min(1, (Number(value) - from) / (to - from)));
  return svg("svg", { class: `interval ${colourOf(variant)}`, viewBox: "0 0 200 16", "aria-hidden": "true" },
    svg("line", { class: "grid", x1: x(from), x2: x(to), y1: 8, y2: 8 }),
    svg("line", { class: "whisker", x1: x(estimate.low), x2: x(estimate.high), y1: 8, y2: 8 }),
    svg("circle", { class: "dot", cx: x(estimate.mean), cy: 8, r: 5 }));
}

/**
 * @param {VariantResult} variant
 * @returns {number} For each run.
 */
function modelTokens(variant) {
  return (Number(variant.usage.inputTokens) + Number(variant.usage.outputTokens)) / (variant.runs || 1);
}

/**
 * @param {VariantResult[]} variants
 * @param {number} scorer
 * @returns {SVGElement}
 */
function tokenChart(variants, scorer) {
  // Where no model was called, the prompts' own sizes still say what each variant would send.
  const metered = variants.some(modelTokens);
  const tokens = variants.map((v) => (metered ? modelTokens(v) : Number(v.promptTokens) / (v.runs || 1)));
  const { from, to } = scoreRange(variants, scorer);
  const { root, x, y } = frame(
    { from: 0, to: Math.max(1, ...tokens) * 1.12, label: metered ? "tokens per run" : "prompt tokens per run", whole: true },
    { from, to, label: variants[0].scores[scorer].scorer.slice(0, 30) },
  );
  variants.forEach((v, i) => {
    const value = v.scores[scorer].value;
    if (!value) return;
    root.append(svg("g", { class: colourOf(i) },
      svg("title", {}, `${v.name}: ${value.mean.toFixed(3)} for ${count(Math.round(tokens[i]))} tokens`),
      svg("line", { class: "whisker", x1: x(tokens[i]), x2: x(tokens[i]), y1: y(Math.max(from, Number(value.low))), y2: y(Math.min(to, Number(value.high))) }),
      svg("circle", { class: "dot", cx: x(tokens[i]), cy: y(value.mean), r: 5 })));
  });
  return root;
}
