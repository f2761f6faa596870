// What stands above a run's steps: its facts, its scores, and the controls.
import { cached, call, loadSpec } from "./data.js";
import { el, entryForm, facts, lazyDetails, part } from "./dom.js";
import { outcomeOf } from "./entries.js";
import { pageData } from "./file.js";
import { costOf, count, counted, describeStrategy, describeUsage, figure, stateOf, when, word } from "./format.js";
import { address, go, leaveRun, link, tabs } from "./route.js";
import { longText } from "./steps.js";

/** @import {Child} from "./dom.js" */

/**
 * @param {Run} run
 * @returns {Promise<SampleResult[]>} The results of its sample, if it is a suite's.
 */
export async function loadSiblings({ labels, id, state }) {
  const [suiteId, sampleId] = [labels?.["lineval.suite"], labels?.["lineval.sample"]];
  if (!suiteId || !sampleId) return [];
  // Scores come after their run ends, so an answer is kept for only a few seconds.
  const key = ["siblings", id, state, pageData.file || Math.floor(Date.now() / 5000)].map(String);
  try {
    return (await cached(key, () => call("SearchSamples", { suiteId, sampleId }))).samples?.[0].results ?? [];
  } catch (error) {
    if (/** @type {{code?: string}} */ (error).code === "not_found") return [];
    throw error;
  }
}

/**
 * @param {SampleResult} result
 * @param {string} [scorer]
 * @returns {HTMLElement} A sign and words for how a run went.
 */
export function outcomeMark(result, scorer) {
  const { outcome, score } = outcomeOf(result, scorer);
  const value = score?.value !== undefined && score.value !== Number(score.passed ?? false) && figure(score.value).replace(/\.?0+$/, "");
  const sign = { passed: "✓", wrong: "✗", unscored: "unscored", failed: "failed" }[outcome];
  const full = outcome === "wrong" && result.stopReason === "STOP_REASON_CONTEXT_FULL" && "context full";
  return el("span", { class: `mark ${outcome}` }, [sign, value, full].filter(Boolean).join(" "), sign.length === 1 && el("span", { class: "unseen" }, ` ${outcome}`));
}

/** @type {(state: {state: string, stopReason?: string}) => HTMLElement} */
export const stateBadge = (state) => el("span", { class: `state ${word(state.state)}` }, stateOf(state));

/**
 * @param {Labels | undefined} labels
 * @param {string} list The list that a label leads to.
 * @returns {HTMLElement[]} Without lineval's own hashes, and what the page says elsewhere.
 */
export function labelChips(labels, list) {
  return Object.entries(labels ?? {}).filter(([name]) => !/^lineval\.(sample|epoch|variant|log_hash|content|runs|recording|conversation)$/.test(name)).map(([name, value]) =>
    el(pageData.file ? "span" : "a", { class: "chip", href: pageData.file ? undefined : address({ list, label: `${name}=${value}` }, {}) }, `${name}=${value}`));
}

/**
 * @param {string} id
 * @param {number} [step]
 * @returns {string} The command that shows a run in a terminal.
 */
export function showCommand(id, step) {
  const quoted = /^\w[\w.@%+=:,/-]*$/.test(id) ? id : `'${id.replaceAll("'", `'\\''`)}'`;
  const [command, at] = [pageData.showCommand ?? "lineval show RUN", step ? ` --step ${step}` : ""];
  return id.startsWith("-") ? `${command.replace(" show RUN", " show")}${at} -- ${quoted}` : command.replace(" show RUN", () => ` show ${quoted}${at}`);
}

/**
 * @param {RunSummary} summary
 * @returns {[string, Child][]}
 */
export function runFacts({ run, model, context }) {
  const { fitted, whole } = run.savings ?? {};
  const bill = (/** @type {Usage=} */ usage) => costOf(usage) || `${count(usage?.inputTokens)} input tokens`;
  return [
    ["Steps", count(run.stepCount)], ["Model", model ?? run.labels?.["lineval.model"]], ["Context", describeStrategy(context)], ["Tokens and cost", describeUsage(run.usage)],
    [run.savings?.observed ? "The budget would make it" : "With the budget", whole && `${bill(fitted)}, against ${bill(whole)} with the whole history`], ["Started", when(run.createTime)],
  ];
}

/**
 * @param {Run} run
 * @param {Route} route
 * @returns {Child}
 */
export function wayBack(run, route) {
  const suite = run.labels?.["lineval.suite"];
  if (route.suite || (!suite && !pageData.file) || (route.q && !route.suite) || route.label) {
    return link(leaveRun, { id: "back" }, `‹ ${route.suite ? `Suite ${route.suite}` : route.list === "conversations" ? "Conversations" : "Runs"}`);
  }
  return suite && (!pageData.file || !!pageData.file.suite) && el("a", { id: "back", href: address({ suite }, {}) }, `‹ Suite ${suite}`);
}

/**
 * @param {RunSummary} summary
 * @param {SampleResult | undefined} result
 * @param {Route} route
 * @returns {View["parts"]}
 */
export function runHeader(summary, result, route) {
  const { run } = summary;
  return [
    part(["run", summary, result, route.suite, route.list], () => el("header", {},
      el("p", { class: "crumbs" }, wayBack(run, route)),
      el("h1", { id: "title", tabindex: -1 }, run.id, " ", stateBadge(run)),
      summary.title && el("p", { class: "lead" }, summary.title),
      run.error && el("p", { class: "trouble" }, run.error),
      (run.warnings ?? []).map((warning) => el("p", { class: "warning" }, `Warning: ${warning}`)),
      facts([
        ...runFacts(summary), ["Stopped", run.stopDetail],
        run.parentRunId && ["Forked from", [link({ run: run.parentRunId }, { id: "parent" }, run.parentRunId), " · ", link({ other: run.parentRunId }, { id: "beside-parent" }, "compare")]],
        !result && ["Labels", labelChips(run.labels, "runs")],
        result?.target && ["Target", [result.target.slice(0, 300), " · ", link({ find: result.target.slice(0, 300) }, { id: "find-target" }, "find it")]],
        result?.answer && ["Answer", result.answer.length > 300 ? `${result.answer.slice(0, 300)}…` : result.answer],
        ...(result?.scores ?? []).map((score) => /** @type {[string, Child[]]} */ ([`Score: ${score.scorer}`, [result && outcomeMark(result, score.scorer), " ", score.error ?? score.detail]])),
      ]))),
    part(["more", run.id], () => el("div", { class: "extras" },
      lazyDetails("Spec", async () => longText(JSON.stringify(await loadSpec(run), null, 2))),
      lazyDetails("In a terminal", async () => el("pre", { id: "command" }, `${showCommand(run.id)}\n${showCommand(run.id, run.stepCount || 1)}`)),
      !pageData.file && lazyDetails("Compare with another run", async () => {
        const { runs = [] } = await call("SearchRuns", { outsideSuites: true });
        return [entryForm("Its id", { id: "other", list: "recent", required: "" }, "Compare", (other) => go({ other: other.trim() })),
          el("datalist", { id: "recent" }, runs.map((other) => el("option", { value: other.run.id }, other.title)))];
      }))),
  ];
}

/**
 * Links to the same sample's other runs, which keep the step and the search.
 * @param {SampleResult[]} siblings
 * @param {string} id
 * @param {Route} route
 * @returns {HTMLElement}
 */
function variantLinks(siblings, id, route) {
  const repeats = siblings.some((result) => result.epoch > 1);
  const name = (/** @type {SampleResult} */ result) => result.variant + (repeats ? ` #${result.epoch}` : "");
  const started = siblings.filter((result) => result.runId);
  return el("nav", { class: "tabs wide", "aria-label": "This sample's runs" },
    started.map((result, i) => el("span", { class: "joined" },
      link({ run: result.runId }, { id: `variant-${i}`, class: "tab", "aria-current": result.runId === id ? "true" : undefined }, name(result), outcomeMark(result, route.scorer)),
      result.runId !== id && link({ other: result.runId, at: undefined }, { id: `beside-${i}`, class: "tab", "aria-label": `Compare with ${name(result)}` }, "compare"))));
}

/**
 * @param {{id: string, step: number, last: number, views: [string | undefined, string][], siblings?: SampleResult[]}} shown
 * @param {Route} route
 * @returns {Part}
 */
export function toolbar({ id, step, last, views, siblings = [] }, route) {
  const to = (/** @type {number} */ n) => n >= 1 && n <= last && n !== step && { step: n };
  return part(["toolbar", id, step, last, route.tab, route.find, route.scorer, views, siblings], () => el("div", { id: "toolbar", class: "tools" },
    siblings.length > 1 && variantLinks(siblings, id, route),
    tabs("View", "tab", views, route.tab, { at: undefined }),
    el("div", { class: "stepper" },
      link(to(Math.min(step - 1, last)), { id: "previous", class: "tab", "aria-label": "Previous step" }, "‹"),
      entryForm("Step", { id: "step", type: "number", min: 1, required: "", value: step }, "Go", (value) => go({ step: value })),
      link(to(step + 1), { id: "next", class: "tab", "aria-label": "Next step" }, "›"),
      link(to(last), { id: "last", class: "tab", "aria-label": `Last of ${counted(last, "step")}` }, `Last (${count(last)})`)),
    entryForm("Find", { id: "find", type: "search", value: route.find, placeholder: "any text" }, "Find", (find) => go({ find }))));
}
