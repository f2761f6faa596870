// One run: as a chat, as one step's prompt, or as a map of tiers.
import { sizeChart } from "./charts.js";
import { call, identity, inBackground, isLive, loadPrompts, loadSteps, progressOf } from "./data.js";
import { card, el, part } from "./dom.js";
import { stepsLeftOut } from "./file.js";
import { findPart } from "./find.js";
import { counted, stepRange } from "./format.js";
import { promptParts } from "./prompt.js";
import { go, link } from "./route.js";
import { loadSiblings, runHeader, showCommand, toolbar } from "./runheader.js";
import { ApiError } from "./server.js";
import { bubble, longText, mediaOf, stepBody, stepCost } from "./steps.js";
import { tierMap } from "./tiers.js";

const stepsPerPage = 20;

/**
 * The step that a run is taking, or failed at, has a prompt too. A recorded run's client may never take another.
 * @type {(run: Run) => number}
 */
export const lastStepOf = (run) => Math.max(1, (run.stepCount ?? 0) + Number(run.state !== "RUN_STATE_FINISHED" && !run.recorded));

/**
 * @param {number} step
 * @param {number} oldest
 * @returns {[number, number]} The first and last steps of the page that holds a step.
 */
export function pageOf(step, oldest) {
  const first = step - ((step - 1) % stepsPerPage);
  return [step < oldest ? step : Math.max(first, oldest), first + stepsPerPage - 1];
}

/**
 * @param {[number, number]} page
 * @param {number} last
 * @returns {Part | false}
 */
export function stepPager([first, end], last) {
  return last > stepsPerPage && part(["pager", first, end, last], () => el("nav", { class: "tools", "aria-label": "Pages" },
    link(first > 1 && { step: Math.max(1, first - stepsPerPage) }, { id: "earlier", class: "tab" }, "‹ Earlier steps"),
    el("span", { class: "quiet" }, stepRange(first, Math.min(end, last))),
    link(end < last && { step: end + 1 }, { id: "later", class: "tab" }, "Later steps ›")));
}

/**
 * @param {string | undefined} wanted
 * @param {number} last
 * @returns {Part | false} A notice, if the address names a step that there isn't.
 */
export function missingStep(wanted, last) {
  const exists = !wanted || (/^\d+$/.test(wanted) && Number(wanted) >= 1 && Number(wanted) <= last);
  return !exists && part(["missing", wanted, last], () => el("section", { id: "missing", role: "alert" },
    el("h2", {}, `There is no step ${wanted}`), el("p", {}, "The last is ", link({ step: last }, { id: "to-last" }, `step ${last}`), ".")));
}

/**
 * @param {Run} run
 * @param {number} step
 * @param {Route} route
 * @returns {Promise<View["parts"]>}
 */
async function chatParts(run, step, route) {
  const page = pageOf(step, (await stepsLeftOut(run.id)) + 1);
  const [steps, [start]] = await Promise.all([loadSteps(run, ...page), page[0] === 1 ? loadPrompts(run, 1, 1) : []]);
  const open = lastStepOf(run) > (run.stepCount ?? 0) && lastStepOf(run) <= page[1] && lastStepOf(run);
  /** @type {(number: number, ...content: (HTMLElement | HTMLElement[] | false | undefined)[]) => HTMLElement} */
  const stepCard = (number, ...content) => el("section", { id: `step-${number}`, class: "step" }, ...content);
  const heading = (/** @type {number} */ number, /** @type {Step | undefined} */ taken) => el("div", { class: "heading" },
    el("h2", {}, link({ step: number }, { id: `link-${number}` }, `Step ${number}`)),
    taken && el("span", { class: "cost" }, stepCost(taken)), taken?.compacted && el("span", { class: "chip" }, "compacted"),
    link({ tab: "prompt", step: number }, { id: `saw-${number}`, class: "saw" }, "What it saw"));
  // The first step's opening is drawn with that step.
  const given = (start?.prompt.messages ?? []).filter((message) => !steps[0]?.opening || message.content !== steps[0].opening);
  return [
    given.length > 0 && part(["start", identity(run), route.find], () => el("section", { id: "start", class: "step" }, el("h2", {}, "The start"),
      given.map((message) => bubble(message.role, [el("b", {}, message.role)], longText(message.content ?? "", route.find), mediaOf(message.media))))),
    ...steps.map((taken) => part(["step", identity(run), taken, route.find], () => stepCard(taken.number, heading(taken.number, taken), stepBody(taken, route.find)))),
    !!open && part(["open step", progressOf(run)], () => stepCard(open, heading(open, undefined),
      el("p", { class: run.error ? "trouble" : "note" }, run.error ?? (isLive(run) ? "Under way…" : "The run was cancelled here.")))),
    stepPager(page, lastStepOf(run)),
  ];
}

/**
 * @param {RunSummary} summary
 * @param {number} step
 * @returns {Promise<View["parts"]>}
 */
async function tierParts({ run, context }, step) {
  const [first, last] = pageOf(step, (await stepsLeftOut(run.id)) + 1);
  const [columns, { value: sizes }] = await Promise.all([
    loadPrompts(run, first, last, true),
    inBackground(["sizes", identity(run)], run.stepCount, async () => (await call("GetPromptSizes", { runIds: [run.id] })).runs?.[0].tokens ?? []),
  ]);
  return [
    part(["sizes", identity(run), step, sizes?.length], () => el("section", { id: "sizes" }, el("h2", {}, "Prompt size by step"),
      sizeChart([{ runs: [sizes ?? []], budget: context?.tokenBudget }], { step, choose: (chosen) => go({ step: chosen }) }))),
    part(["tiers", identity(run), step, columns.length], () => (columns.some(({ prompt }) => prompt.step === step)
      ? tierMap(columns, step) : card(`Step ${step} has no prompt`, "The run didn't get as far as making one."))),
    stepPager([first, last], lastStepOf(run)),
  ];
}

/**
 * Puts a notice in place of the steps that a file leaves out.
 * @param {string} id
 * @param {number} step
 * @param {() => Promise<View["parts"]>} load
 * @returns {Promise<View["parts"]>}
 */
export async function unlessLeftOut(id, step, load) {
  try {
    return await load();
  } catch (error) {
    if (!(error instanceof ApiError) || error.code !== "left_out") throw error;
    return [part(["left out", id, step], () => el("section", { id: "left-out" }, el("p", {}, error.message), el("pre", {}, showCommand(id, step))))];
  }
}

/**
 * @param {string} id
 * @param {Route} route
 * @returns {Promise<View>}
 */
export async function runView(id, route) {
  const { summary } = await call("GetRunSummary", { runId: id });
  const { run } = summary;
  const last = lastStepOf(run);
  // With no step in the address, a live run is followed.
  const startsAtEnd = route.tab || isLive(run) || (await stepsLeftOut(id).catch(() => 0));
  const step = Math.floor(Number(route.step)) || (startsAtEnd ? (run.error && route.tab ? last : Math.max(1, run.stepCount ?? 0)) : 1);
  const missing = missingStep(route.step, last);
  const body = () => (route.tab === "prompt" ? promptParts(summary, step, route) : route.tab === "tiers" ? tierParts(summary, step) : chatParts(run, step, route));
  const [siblings, parts] = await Promise.all([
    loadSiblings(run),
    unlessLeftOut(id, step, async () => {
      const [found, steps] = await Promise.all([!!route.find && findPart(run, route.find), missing ? [missing] : body()]);
      return [found, ...steps];
    }),
  ]);
  const targets = { prompt: route.at ? "history" : "prompt", tiers: "tiers" };
  return {
    title: `${id}, ${route.step ? `step ${route.step}` : counted(run.stepCount, "step")}`,
    grows: isLive(run) && !route.step && !route.tab,
    target: missing ? "missing" : route.step && (targets[/** @type {"prompt"} */ (route.tab)] ?? `step-${step}`),
    parts: [
      ...runHeader(summary, siblings.find((result) => result.runId === id), route),
      toolbar({ id, step, last, siblings, views: [[undefined, "Chat"], ["prompt", "Prompt"], ["tiers", "Tiers"]] }, route),
      ...parts,
    ],
  };
}
