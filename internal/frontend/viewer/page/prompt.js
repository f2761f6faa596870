// The exact prompt of one step, and the full history beside it.
import { identity, loadFeedbackPrompt, loadPrompts, loadSteps } from "./data.js";
import { button, card, el, entryForm, lazyDetails, part } from "./dom.js";
import { stepsLeftOut } from "./file.js";
import { count, counted, stepRange } from "./format.js";
import { textWithMarkers } from "./markers.js";
import { go, link } from "./route.js";
import { bubble, historyOf, marked, mediaOf, stepBody, stepCost } from "./steps.js";
import { tierCounts } from "./tiers.js";

/** @import {Reading} from "./markers.js" */

const historyPage = 10;

/**
 * @param {ChatMessage} message
 * @param {Reading} reading
 * @returns {HTMLElement}
 */
function promptMessage(message, reading) {
  return bubble(message.isError ? `${message.role} error` : message.role,
    [el("b", {}, message.role), message.isError && el("span", { class: "trouble" }, "failed")],
    textWithMarkers(message, reading), mediaOf(message.media),
    (message.toolCalls ?? []).map((made) => el("pre", { class: "call" }, el("b", {}, made.name), " ", marked(made.arguments ?? "", reading.find))));
}

/**
 * The middle of a very long list waits behind a button.
 * @param {Prompt} prompt
 * @param {Reading} reading
 * @returns {HTMLElement[]}
 */
function promptMessages({ messages = [], tools = [] }, reading) {
  const batch = 500;
  /** @type {(from: number, to: number) => HTMLElement[]} */
  const draw = (from, to) => messages.slice(from, to).map((message) => promptMessage(message, reading));
  /** @type {(from: number, to: number) => HTMLElement[]} */
  const stretch = (from, to) => {
    if (to - from <= 2 * batch) return draw(from, to);
    const middle = el("div", { tabindex: -1 }, button(`Show more of the ${counted(to - from - 2 * batch, "message")} in between`, () => {
      middle.focus();
      middle.replaceChildren(...stretch(from + batch, to - batch));
    }, { class: "more" }));
    return [...draw(from, from + batch), middle, ...draw(to - batch, to)];
  };
  const offered = lazyDetails(`${counted(tools.length, "tool")} offered`, async () =>
    tools.map((tool) => bubble("system", [el("b", {}, tool.name)], el("pre", {}, tool.description), el("pre", { class: "call" }, tool.parameters))));
  return [...(tools.length ? [offered] : []), ...stretch(0, messages.length)];
}

/**
 * @param {Reading} reading
 * @param {string} id
 * @param {string} title
 * @returns {HTMLElement}
 */
export function promptCard(reading, id, title) {
  const { prompt } = reading.seen;
  return el("section", { id, class: "half" },
    el("h2", {}, title, el("small", {}, `${count(prompt.tokenCount)} tokens`)), tierCounts(reading.seen),
    el("div", { class: "pane", tabindex: 0, role: "group", "aria-label": title }, promptMessages(prompt, reading)));
}

/**
 * @param {RunSummary} summary
 * @param {number} step
 * @param {Route} route
 * @returns {Promise<View["parts"]>}
 */
export async function promptParts({ run, feedbackPrompts }, step, { at, find }) {
  const oldest = (await stepsLeftOut(run.id)) + 1;
  const wanted = Math.min(Math.floor(Number(at)) || step, step - 1);
  const first = Math.max(oldest, at ? wanted : step - historyPage);
  const last = Math.min(first + historyPage - 1, step - 1);
  const [[seen], [taken], earlier] = await Promise.all([loadPrompts(run, step, step), loadSteps(run, step, step), loadSteps(run, first, last)]);
  if (!seen) return [part(["no prompt", step], () => card(`Step ${step} has no prompt`, "The run didn't get as far as making one."))];
  const reading = { run, seen, find };
  const shown = [identity(run), step, seen.prompt.tokenCount, find];
  return [
    part(["prompt", shown], () => promptCard(reading, "prompt", `The exact prompt of step ${step}`)),
    part(["history", shown, first], () => el("section", { id: "history", class: "half" },
      el("h2", {}, "The full history", el("small", {}, step === 1 ? "none yet" : `${stepRange(first, last)} of ${count(step - 1)}, and what this prompt keeps of each`)),
      step > historyPage + 1 && el("div", { class: "tools" },
        link(first > oldest && { step, at: Math.max(oldest, first - historyPage) }, { id: "older", class: "tab" }, "‹ Older"),
        link(last < step - 1 && { step, at: last + 1 }, { id: "newer", class: "tab" }, "Newer ›"),
        entryForm("From step", { id: "at", type: "number", min: oldest, max: step - 1, required: "", value: first }, "Go", (value) => go({ step, at: value }))),
      el("div", { class: "pane", tabindex: 0, role: "group", "aria-label": "The full history" }, historyOf(earlier, seen.items, find)))),
    part(["result", shown, taken], () => el("section", { id: "result" },
      el("h2", {}, `What step ${step} gave`, taken && el("small", {}, stepCost(taken))),
      taken ? stepBody(taken, find) : el("p", { class: run.error ? "trouble" : "note" }, run.error ?? "Nothing yet."),
      feedbackPrompts && lazyDetails("The feedback's prompt", async () => promptMessages(await loadFeedbackPrompt(run, step), reading)))),
  ];
}
