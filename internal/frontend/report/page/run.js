import { sizeChart } from "./charts.js";
import { loadDetail, page, scorerNames, textOf } from "./data.js";
import { button, card, count, el } from "./dom.js";
import { markOf } from "./samples.js";
import { tierMap } from "./tiers.js";

/** @import {Detail, Prompt, Run, Step} from "./data.js" */

/**
 * Draws a run, open at a step or else at its last.
 * @param {number} index
 * @param {number} wanted
 * @returns {Promise<HTMLElement>}
 */
export async function runView(index, wanted) {
  const run = page.runs[index];
  const detail = await loadDetail(index);
  const steps = detail.steps ?? [];
  const sizes = sizeChart([{ sizes: run.sizes, budget: run.budget }], open);
  const tiers = tierMap(steps, open);
  const body = el("div", { id: "step" });
  const number = el("input", { type: "number", min: steps[0]?.number, max: steps.at(-1)?.number, "aria-label": "Step" });
  const previous = button("Previous", () => open(number.valueAsNumber - 1));
  const next = button("Next", () => open(number.valueAsNumber + 1));
  number.addEventListener("change", () => open(number.valueAsNumber));

  /** @param {number} at */
  function open(at) {
    const step = steps.find((s) => s.number >= at) ?? steps.at(-1);
    if (!step) return;
    number.valueAsNumber = step.number;
    previous.disabled = step === steps[0];
    next.disabled = step === steps.at(-1);
    sizes.mark(step.number);
    tiers.mark(step.number);
    body.replaceChildren(...stepView(run, detail, step));
    history.replaceState(null, "", `#run=${index}&step=${step.number}`);
  }

  open(wanted || Infinity);
  const lost = lostAt(run, detail);
  const leftOut = (steps[0]?.number ?? run.sizes.length + 1) - 1;
  return el("div", { id: "run" },
    runHeader(run),
    Math.max(run.sizes.length, steps.length) > 1 && el("div", { class: "pair" },
      card("Prompt size by step", "Click to open a step.", sizes.root),
      steps.length > 0 && card("Each item's tier by step", "Low keeps the most, and a folded item stands only in a marker.", tiers.root)),
    card("Steps", leftOut ? `This page leaves out the texts up to step ${leftOut}. To read a step: ${run.command} --step N` : "",
      steps.length > 0 && el("div", { class: "tools" }, previous, el("label", {}, "Step", number, `of ${steps.at(-1)?.number}`), next,
        lost > 0 && button(`The target left the prompt at step ${lost}`, () => open(lost))),
      body));
}

/**
 * @param {Run} run
 * @returns {string} Its target, unless that is so short that it would be found by chance.
 */
function soughtIn(run) {
  const target = page.samples?.[run.sample].target.trim() ?? "";
  return target.length >= 4 ? target : "";
}

/**
 * @param {Detail} detail
 * @param {Step} step
 * @param {string} sought
 * @returns {boolean}
 */
function holds(detail, step, sought) {
  return step.prompt?.messages.some((message) => textOf(detail, message.content).includes(sought)) ?? false;
}

/**
 * @param {Run} run
 * @param {Detail} detail
 * @returns {number} The step after the last whose prompt held the target, or 0.
 */
function lostAt(run, detail) {
  const [sought, steps] = [soughtIn(run), detail.steps ?? []];
  if (!sought || !detail.lines?.some((line) => line.includes(sought))) return 0;
  const last = steps.findLastIndex((step) => holds(detail, step, sought));
  return last < 0 ? 0 : (steps[last + 1]?.number ?? 0);
}

/**
 * @param {Run} run
 * @returns {HTMLElement}
 */
function runHeader(run) {
  const sample = page.samples?.[run.sample];
  const fact = (/** @type {string} */ name, /** @type {(Node | string)[]} */ ...value) => [el("dt", {}, name), el("dd", {}, value)];
  const siblings = page.runs.flatMap((other, index) => other.sample !== run.sample || other.epoch !== run.epoch ? [] : [
    el("a", { href: `#run=${index}`, class: "tab", "aria-current": other === run ? "page" : undefined },
      el("span", { class: `mark ${other.verdict}` }, { passed: "✓", wrong: "✗", failed: "!", unscored: "?" }[other.verdict ?? "passed"]),
      page.variants?.[other.variant].name),
  ]);
  return card(sample ? `Sample ${sample.id}, epoch ${run.epoch}` : "Run", "",
    sample && el("nav", { class: "tools" }, el("a", { href: "#", class: "tab" }, "← All samples"), siblings),
    el("dl", {},
      fact("State", run.status),
      run.error && fact("Error", el("span", { class: "trouble" }, run.error)),
      fact("Size", `${run.sizes.length} step${run.sizes.length === 1 ? "" : "s"}, ${count(run.tokens)} model tokens${run.cost === "-" ? "" : `, ${run.cost}`}`),
      sample?.target && fact("Target", sample.target),
      run.answer && fact("Answer", run.answer),
      scorerNames().flatMap((name, i) => {
        const { kind, sign } = markOf(run, i);
        return run.scores ? fact(name, el("span", { class: `mark ${kind}` }, sign), ` ${run.scores[i]?.detail ?? ""}`) : [];
      }),
      run.command && fact("Command", el("code", {}, run.command))));
}

/**
 * @param {Run} run
 * @param {Detail} detail
 * @param {Step} step
 * @returns {HTMLElement[]}
 */
function stepView(run, detail, step) {
  const sought = soughtIn(run);
  const block = (/** @type {string} */ label, /** @type {string} */ text) =>
    el("div", { class: `message ${label}` }, el("span", { class: "role" }, label), el("pre", {}, highlighted(text, sought)));
  const messages = (/** @type {Prompt | undefined} */ prompt) => prompt?.messages.map((m) => block(m.role, textOf(detail, m.content))) ?? [];
  const facts = [
    `${step.prompt?.tokens ?? 0} tokens${run.budget ? ` of ${run.budget}` : ""}`,
    step.compacted && "compacted for this step",
    sought && (holds(detail, step, sought) ? "holds the target" : "does not hold the target"),
  ];
  return [
    el("div", { id: "prompt" }, el("h3", {}, "Prompt", el("small", {}, facts.filter(Boolean).join(" · "))), messages(step.prompt)),
    el("div", { id: "result" }, el("h3", {}, "Result", step.exitCode !== undefined && el("small", {}, `exit code ${step.exitCode}`)),
      step.unfinished && el("p", { class: "trouble" }, `This step did not finish. ${run.error ?? run.status}`),
      step.warnings?.map((warning) => el("p", { class: "warning" }, warning)),
      step.reasoning && block("reasoning", textOf(detail, step.reasoning)),
      step.output && block("output", textOf(detail, step.output)),
      step.feedbackPrompt && el("details", {}, el("summary", {}, `The feedback's prompt, ${step.feedbackPrompt.tokens} tokens`), messages(step.feedbackPrompt)),
      step.feedback && block("feedback", textOf(detail, step.feedback)),
      step.verdicts?.map((reply) => block("judge", reply))),
  ];
}

/**
 * @param {string} text
 * @param {string} sought
 * @returns {(string | HTMLElement)[]} The same text, with the target and the markers set off.
 */
function highlighted(text, sought) {
  return text.split(/^(\[….*\])$/m).flatMap((piece, i) => {
    if (i % 2) return [el("span", { class: "marker" }, piece)];
    return sought ? piece.split(sought).flatMap((part, j) => (j ? [el("mark", {}, sought), part] : [part])) : [piece];
  });
}
