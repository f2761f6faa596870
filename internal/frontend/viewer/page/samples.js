// A suite's samples, a page at a time.
import { legend, sizeChart } from "./charts.js";
import { call, inBackground } from "./data.js";
import { card, dataTable, el, entryForm, part } from "./dom.js";
import { count, counted } from "./format.js";
import { go, link, tabs } from "./route.js";
import { outcomeMark } from "./runheader.js";

export const samplesPerPage = 25;

/** Each filter's name in the address, its words, and its SampleFilter. @type {[string | undefined, string, string | undefined][]} */
export const sampleFilters = [
  [undefined, "All", undefined],
  ["wrong", "Not passed", "SAMPLE_FILTER_NOT_PASSED"],
  ["mixed", "Runs disagree", "SAMPLE_FILTER_MIXED"],
  ["failed", "Failed or unscored", "SAMPLE_FILTER_FAILED"],
];

/** @type {(text: string | undefined, most: number) => string} */
export const clipped = (text = "", most) => (text.length > most ? `${text.slice(0, most).replace(/\p{Surrogate}$/u, "")}…` : text);

/**
 * @param {SampleResult} result
 * @param {string} [scorer]
 * @returns {HTMLElement} A link to the prompt of the run's last step, or of the one that failed.
 */
function resultLink(result, scorer) {
  const mark = outcomeMark(result, scorer);
  if (!result.runId) return el("span", {}, mark, el("small", {}, result.error));
  const step = (result.steps ?? 0) + Number(result.state !== "RUN_STATE_FINISHED");
  return link({ run: result.runId, tab: "prompt", step: step || undefined }, { id: `open-${result.runId}`, class: "result" }, mark, el("span", { class: "unseen" }, `: ${result.runId}`));
}

/**
 * @param {string[]} variants
 * @param {Rpcs["SearchSamples"][1]} page
 * @param {number} skip
 * @param {Route} route
 * @returns {Part[]}
 */
export function sampleParts(variants, { samples = [], total = 0 }, skip, route) {
  const place = samples.length ? `${count(skip + 1)}–${count(skip + samples.length)} of ${count(total)}` : total ? `There are only ${counted(total, "sample")}.` : "No sample matches.";
  return [
    part(["sample filters", route.show, route.q], () => el("div", { id: "filters", class: "tools" },
      el("h2", {}, "Samples"),
      tabs("Show", "show", sampleFilters.map(([name, words]) => [name, words]), route.show, { skip: undefined }),
      entryForm("Search", { id: "q", type: "search", value: route.q, placeholder: "id, input, target or answer" }, "Search", (q) => go({ q, skip: undefined })))),
    part(["samples", variants, samples, total, skip, route.scorer], () => el("section", {},
      samples.length > 0 && dataTable("samples", ["Sample", "Input", "Target", ...variants], samples.map(({ results }) => [
        el("th", { scope: "row" }, results[0].sampleId),
        el("td", { class: "text" }, clipped(results[0].input, 140)), el("td", { class: "target" }, clipped(results[0].target, 60)),
        ...variants.map((name) => el("td", { class: "marks" }, results.filter(({ variant }) => variant === name).map((result) => resultLink(result, route.scorer)))),
      ])),
      el("nav", { class: "tools", "aria-label": "Pages" },
        link(skip > 0 && { skip: Math.max(0, Math.min(skip, total) - samplesPerPage) || undefined }, { id: "earlier", class: "tab" }, "‹ Previous"),
        el("span", { id: "place", class: "quiet" }, place),
        link(skip + samples.length < total && { skip: skip + samples.length }, { id: "later", class: "tab" }, "Next ›")))),
  ];
}

/**
 * @param {SuiteReply["spec"]} spec
 * @param {SuiteReply["spec"]["variants"][0]} variant
 * @returns {number | undefined}
 */
function budgetOf(spec, { overrides, clear = [] }) {
  return overrides?.context?.tokenBudget ?? (clear.some((path) => /^context(\.token_?budget)?$/i.test(path)) ? undefined : spec.run?.context?.tokenBudget);
}

/**
 * @param {SuiteReply} reply
 * @param {Rpcs["SearchSamples"][1]} page
 * @returns {Promise<Part>}
 */
export async function sizesPart({ suite, spec }, { samples = [] }) {
  const results = samples.flatMap((sample) => sample.results).filter((result) => result.runId && result.epoch === 1).slice(0, 1000);
  const { value: series = [] } = await inBackground(["suite sizes", suite.id, suite.createTime], results.map((result) => [result.runId, result.steps]), async () => {
    const { runs = [] } = await call("GetPromptSizes", { runIds: results.map((result) => result.runId ?? "") });
    return spec.variants.map((variant) => ({
      budget: budgetOf(spec, variant), runs: runs.filter((_, i) => results[i].variant === variant.name).map(({ tokens = [] }) => tokens),
    }));
  });
  return part(["suite sizes", series], () => {
    const section = card("Prompt size by step", "The mean and range over the samples listed below.", sizeChart(series), legend(spec.variants.map(({ name }) => name)));
    section.className = "half";
    return section;
  });
}
