// Two runs side by side.
import { call, fetchSteps, identity, inBackground, loadPrompts, loadSpec, loadSteps, progressOf } from "./data.js";
import { card, dataTable, el, facts, part } from "./dom.js";
import { entriesOf } from "./entries.js";
import { stepsLeftOut } from "./file.js";
import { findPart } from "./find.js";
import { promptCard } from "./prompt.js";
import { link } from "./route.js";
import { lastStepOf, missingStep, pageOf, stepPager, unlessLeftOut } from "./run.js";
import { runFacts, stateBadge, toolbar } from "./runheader.js";
import { longText, stepBody, stepCost } from "./steps.js";

/** Leaves out the ids of calls, which always differ. @type {(step?: Step) => string} */
const gist = (step) => JSON.stringify(step && entriesOf(step).filter(({ part }) => part !== "reasoning").map(({ part, tool, text, failed }) => [part, tool, text, failed]));

/**
 * @param {Run[]} runs
 * @param {number} from
 * @returns {Promise<number>} The first step whose results differ, or 0.
 */
async function firstDifference(runs, from) {
  for (let first = from, batch = 20; ; first += batch, batch = Math.min(1000, 4 * batch)) {
    const [a, b] = await Promise.all(runs.map((run) => fetchSteps(run, first, first + batch - 1)));
    const at = (a.length > b.length ? a : b).findIndex((_, i) => gist(a[i]) !== gist(b[i]));
    if (at >= 0 || a.length < batch) return at < 0 ? 0 : first + at;
  }
}

/**
 * @param {unknown} value
 * @param {string} [path]
 * @returns {[string, string][]} Each field's path as a spec file has it, and its value.
 */
function flatten(value, path = "") {
  if (value?.constructor !== Object || !Object.keys(value).length) return [[path.slice(1), typeof value === "string" ? value : JSON.stringify(value)]];
  const usersKeys = /\.(vars|labels|env|files|extra_body)(\.|$)/.test(path);
  return Object.entries(value).flatMap(([name, inner]) => flatten(inner, `${path}.${usersKeys ? name : name.replace(/[A-Z]/g, "_$&").toLowerCase()}`));
}

/**
 * @param {Run[]} runs
 * @param {object[]} specs
 * @returns {HTMLElement}
 */
function specDifferences(runs, specs) {
  const [a, b] = specs.map((spec) => new Map(flatten(spec)));
  const paths = [...new Set([...a.keys(), ...b.keys()])].filter((path) => a.get(path) !== b.get(path)).sort();
  if (!paths.length) return el("p", {}, "Their specs are the same.");
  const cell = (/** @type {string=} */ value) => el("td", { class: "text" }, value === undefined ? el("i", { class: "quiet" }, "unset") : longText(value));
  return dataTable("spec-differences", ["Spec", runs[0].id, runs[1].id], paths.map((path) => [el("th", { scope: "row" }, path), cell(a.get(path)), cell(b.get(path))]));
}

/**
 * @param {Run[]} runs
 * @param {[number, number]} page
 * @param {string} [find]
 * @returns {Promise<View["parts"]>}
 */
async function pairedSteps(runs, page, find) {
  const [a, b] = await Promise.all(runs.map((run) => loadSteps(run, ...page)));
  return (a.length > b.length ? a : b).map(({ number }, i) => part(["pair", runs.map(identity), a[i], b[i], find], () => {
    const same = gist(a[i]) === gist(b[i]);
    return el("section", { id: `step-${number}`, class: "step" },
      el("div", { class: "heading" }, el("h2", {}, link({ step: number }, { id: `link-${number}` }, `Step ${number}`)),
        el("span", { class: same ? "chip" : "chip differs" }, same ? "the same result" : "differs"),
        link({ tab: "prompt", step: number }, { id: `saw-${number}`, class: "saw" }, "What they saw")),
      el("div", { class: "pair" }, [a[i], b[i]].map((step, side) => el("div", {},
        el("p", { class: "cost" }, el("b", {}, runs[side].id), " · ", step ? stepCost(step) : "didn't finish this step"), step && stepBody(step, find)))));
  }));
}

/**
 * @param {Run[]} runs
 * @param {number} step
 * @param {string} [find]
 * @returns {Promise<View["parts"]>}
 */
async function pairedPrompts(runs, step, find) {
  const both = await Promise.all(runs.map(async (run) => (await loadPrompts(run, step, step))[0]));
  const prompts = runs.map((run, side) => part(["prompt", side, identity(run), step, both[side]?.prompt.tokenCount, find], () => (both[side]
    ? promptCard({ run, seen: both[side], find }, side ? "other-prompt" : "prompt", `${run.id}, step ${step}`)
    : el("section", { id: side ? "other-prompt" : "prompt", class: "half" }, el("h2", {}, `${run.id} has no step ${step}`)))));
  return [...prompts, ...await pairedSteps(runs, [step, step], find)];
}

/**
 * @param {string[]} ids
 * @param {Route} route
 * @returns {Promise<View>}
 */
export async function compareView(ids, route) {
  const summaries = await Promise.all(ids.map(async (runId) => (await call("GetRunSummary", { runId })).summary));
  const runs = summaries.map(({ run }) => run);
  const last = Math.max(...runs.map(lastStepOf));
  const oldest = 1 + Math.max(...await Promise.all(ids.map((id) => stepsLeftOut(id).catch(() => 0))));
  const step = Math.floor(Number(route.step)) || oldest;
  const missing = missingStep(route.step, last);
  const tab = route.tab === "prompt" ? route.tab : undefined;
  const parts = await unlessLeftOut(ids[0], step, async () => {
    const page = pageOf(step, oldest);
    const [specs, { value: parting }, found, body] = await Promise.all([
      Promise.all(runs.map(loadSpec)),
      inBackground(["parting", runs.map(identity)], runs.map(progressOf), () => firstDifference(runs, oldest)),
      Promise.all(runs.map((run, side) => !!route.find && findPart(run, route.find, side))),
      missing ? [missing] : tab ? pairedPrompts(runs, step, route.find) : pairedSteps(runs, page, route.find),
    ]);
    return [
      part(["differences", runs.map(identity), parting], () => card("How they differ", "",
        el("p", { id: "parting" }, parting === undefined ? "Comparing their steps…" : parting === 0 ? "Every step gave the same result."
          : ["Their results first differ at ", link({ step: parting }, { id: "to-parting" }, `step ${parting}`), "."]),
        specDifferences(runs, specs))),
      toolbar({ id: ids.join(), step, last, views: [[undefined, "Steps"], ["prompt", "Prompts"]] }, { ...route, tab }),
      ...found, ...body, !missing && !tab && stepPager(page, last),
    ];
  });
  return {
    title: ids.join(" and "),
    target: missing ? "missing" : route.step && (tab ?? `step-${step}`),
    parts: [
      part(["compare", ids], () => el("header", {},
        el("p", { class: "crumbs" }, link({ other: undefined }, { id: "back" }, `‹ Run ${ids[0]}`)), el("h1", { id: "title", tabindex: -1 }, "Two runs side by side"))),
      ...summaries.map((summary, side) => part(["side", side, summary], () => el("section", { class: "half" },
        el("h2", {}, link({ run: ids[side], other: undefined }, { id: `side-${side}` }, ids[side]), " ", stateBadge(summary.run)), facts(runFacts(summary))))),
      ...parts,
    ],
  };
}
