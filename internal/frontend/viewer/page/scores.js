// A suite's figures, for all samples and by group.
import { colourOf, frame, legend } from "./charts.js";
import { card, dataTable, el, svg } from "./dom.js";
import { costOf, count, figure, signed, tokensOf, word } from "./format.js";

/**
 * @param {VariantResult[]} variants
 * @param {number} scorer
 * @returns {{from: number, to: number}} A range that holds every finite interval, and 0 to 1.
 */
function scoreRange(variants, scorer) {
  const ends = variants.map((v) => v.scores?.[scorer].value).flatMap((value) => [value?.low, value?.mean, value?.high].map(Number).filter(Number.isFinite));
  return { from: Math.min(0, ...ends), to: Math.max(1, ...ends) };
}

/**
 * @param {Estimate | undefined} estimate
 * @param {boolean} isDifference
 * @returns {HTMLElement[]} A difference is bold where its interval excludes zero.
 */
function estimateText(estimate, isDifference) {
  if (!estimate) return [el("span", { class: "quiet" }, "no samples")];
  const write = isDifference ? signed : figure;
  const stands = !isDifference || Number(estimate.low ?? 0) > 0 || Number(estimate.high ?? 0) < 0;
  return [el(stands ? "b" : "span", {}, write(estimate.mean)), el("small", {}, `${write(estimate.low)} to ${write(estimate.high)}, n = ${count(estimate.count)}`)];
}

/**
 * @param {Estimate} estimate
 * @param {{from: number, to: number}} range
 * @param {number} variant
 * @returns {SVGElement}
 */
function intervalBar(estimate, { from, to }, variant) {
  const x = (/** @type {Wide} */ value = 0) => 6 + 148 * Math.max(0, Math.min(1, (Number(value) - from) / (to - from)));
  return svg("svg", { class: `interval ${colourOf(variant)}`, viewBox: "0 0 160 14", "aria-hidden": "true" },
    svg("line", { class: "grid", x1: x(from), x2: x(to), y1: 7, y2: 7 }),
    svg("line", { class: "whisker", x1: x(estimate.low), x2: x(estimate.high), y1: 7, y2: 7 }),
    svg("circle", { class: "dot", cx: x(estimate.mean), cy: 7, r: 4.5 }));
}

/** @type {(variant: VariantResult, total?: Wide) => number} */
const perRun = (variant, total = 0) => Number(total) / (variant.runs || 1);

/**
 * @param {VariantResult[]} variants
 * @param {number} scorer
 * @returns {HTMLElement}
 */
export function scoreCard(variants, scorer) {
  const scored = !!variants[0].scores;
  const scoreOf = (/** @type {VariantResult} */ v) => v.scores?.[scorer];
  const stops = (/** @type {VariantResult} */ v) => Object.entries({ ...v.stopReasons, FAILED: v.failed, UNSCORED: scoreOf(v)?.unscored })
    .filter(([, n]) => n).map(([reason, n]) => el("div", { class: /FULL|FAILED|UNSCORED|NO_ANSWER/.test(reason) ? "trouble" : "" }, `${count(n)} ${word(reason)}`));
  /** @type {[string, boolean, (v: VariantResult, i: number) => import("./dom.js").Child | import("./dom.js").Child[]][]} */
  const columns = [
    ["Score", scored, (v, i) => {
      const value = scoreOf(v)?.value;
      return [...estimateText(value, false), value && intervalBar(value, scoreRange(variants, scorer), i)];
    }],
    ["Difference", scored && variants.length > 1, (v, i) => (i ? estimateText(scoreOf(v)?.difference, true) : el("span", { class: "quiet" }, "baseline"))],
    ["Runs", true, (v) => count(v.runs)],
    ["How they ended", true, stops],
    ["Steps/run", true, (v) => count(perRun(v, v.steps))],
    ["Prompt tokens/run", true, (v) => count(Math.round(perRun(v, v.promptTokens)))],
    ["Model tokens/run", variants.some((v) => tokensOf(v.usage)), (v) => (tokensOf(v.usage) ? count(Math.round(perRun(v, tokensOf(v.usage)))) : "no calls")],
    ["Cost", variants.some((v) => costOf(v.usage)), (v) => costOf(v.usage) || "no price"],
  ];
  const shown = columns.filter(([, applies]) => applies);
  return card(scored ? `Scores: ${scoreOf(variants[0])?.scorer}` : "Runs",
    scored ? "Means with 95% intervals. A difference is from the first variant, paired by sample, and bold where its interval excludes zero." : "",
    dataTable("scores", ["Variant", ...shown.map(([heading]) => heading)], variants.map((v, i) => [
      el("th", { scope: "row" }, el("i", { class: `swatch ${colourOf(i)}` }), v.name), ...shown.map(([, , cell]) => el("td", { class: "number" }, cell(v, i))),
    ])));
}

/**
 * @param {VariantResult[]} variants
 * @param {number} scorer
 * @returns {HTMLElement}
 */
export function groupCard(variants, scorer) {
  const figuresOf = (/** @type {VariantResult} */ v) => v.scores?.[scorer].figures ?? [];
  const reduced = figuresOf(variants[0]).some(({ reduce }) => reduce !== "mean");
  return card("By group", variants.length > 1 ? "Under each score is its difference from the first variant." : "",
    dataTable("groups", ["Group", ...variants.map((v) => v.name)], figuresOf(variants[0]).map(({ groupBy, group, reduce }, f) => [
      el("th", { scope: "row" }, groupBy ? `${groupBy}: ${group ?? "(none)"}` : "all samples", reduced && el("small", {}, reduce)),
      ...variants.map((v, i) => {
        const { value, difference } = figuresOf(v)[f];
        return el("td", { class: "number" }, estimateText(value, false), i > 0 && difference && estimateText(difference, true));
      }),
    ])));
}

/**
 * @param {VariantResult[]} variants
 * @param {number} scorer
 * @returns {HTMLElement}
 */
export function tokenCard(variants, scorer) {
  // Where some variant called no model, the prompts' own sizes still compare them all.
  const metered = variants.some((v) => v.runs) && variants.every((v) => tokensOf(v.usage) || !v.steps);
  const tokens = variants.map((v) => perRun(v, metered ? tokensOf(v.usage) : v.promptTokens));
  const { from, to } = scoreRange(variants, scorer);
  const { root, x, y } = frame({ from: 0, to: Math.max(1, ...tokens) * 1.12, label: `${metered ? "model" : "prompt"} tokens/run`, whole: true }, { from, to, label: "score" });
  variants.forEach((v, i) => {
    const value = v.scores?.[scorer].value;
    if (!value) return;
    root.append(svg("g", { class: colourOf(i) },
      svg("title", {}, `${v.name}: ${figure(value.mean)} for ${count(Math.round(tokens[i]))} tokens`),
      svg("line", { class: "whisker", x1: x(tokens[i]), x2: x(tokens[i]), y1: y(Math.max(from, Number(value.low ?? 0))), y2: y(Math.min(to, Number(value.high ?? 0))) }),
      svg("circle", { class: "dot", cx: x(tokens[i]), cy: y(value.mean ?? 0), r: 5 })));
  });
  const section = card("Score against tokens", "Higher and further left is better.", root, legend(variants.map((v) => v.name)));
  section.className = "half";
  return section;
}
