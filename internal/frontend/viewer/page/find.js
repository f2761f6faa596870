// Says where a text entered a run, and when it left the prompt.
import { call, identity, inBackground, progressOf } from "./data.js";
import { el, part } from "./dom.js";
import { stepsLeftOut } from "./file.js";
import { count, counted, stepRange } from "./format.js";
import { link } from "./route.js";
import { marked } from "./steps.js";

/** @import {Child} from "./dom.js" */

const listedMatches = 100;

/** @type {(match: TextMatch) => string} */
const placeOf = ({ part, tool }) => (tool ? `${part} of ${tool}` : { user: "user's turn", system: "system prompt" }[part] ?? part);

/** @type {(step: number, id: string, words: string) => HTMLElement} */
const toPrompt = (step, id, words) => link({ tab: "prompt", step, at: undefined }, { id }, words);

/**
 * @param {Found} found
 * @returns {Child[]}
 */
function whereItEntered({ matches = [], shown = [] }) {
  const [first] = matches;
  if (!first) return [shown.length ? "It is in no step's own texts, so a template, a marker or a summary wrote it." : "It is nowhere in this run."];
  if (!first.step) return [`It was there from the start, in the ${placeOf(first)}.`];
  return ["It entered at ", link({ tab: undefined, step: first.step }, { id: "entered" }, `step ${first.step}`), `, in the ${placeOf(first)}.`];
}

/**
 * @param {Found} found
 * @returns {Child[]}
 */
function whereItWasShown({ matches = [], shown = [], lastStep = 0 }) {
  if (!shown.length) return [matches.length > 0 && " No prompt held it."];
  // The first few and the last tell the story of a text that comes and goes.
  const told = shown.length > 4 ? [...shown.slice(0, 3), ...shown.slice(-1)] : shown;
  return told.flatMap(({ first, last }, i) => [
    i === 3 && shown.length > 4 && ` It came and went ${counted(shown.length - 4, "more time")}.`,
    ` It was ${i ? "back " : ""}in the prompt at `, toPrompt(first, `shown-${i}`, stepRange(first, last)),
    ...(last < lastStep ? [", and ", toPrompt(last + 1, `left-${i}`, `left the prompt at step ${last + 1}`), "."] : [", so the last prompt still holds it."]),
  ]);
}

/**
 * @param {Run} run
 * @param {string} text
 * @param {number} [side] Of two runs that are side by side.
 * @returns {Promise<Part>}
 */
export async function findPart(run, text, side) {
  const { value: found, error } = await inBackground(["find", identity(run), text], progressOf(run), () => call("FindText", { runId: run.id, text }));
  const skipped = await stepsLeftOut(run.id);
  return part(["found", run.id, side, text, found, error?.message], () => el("section", { id: side ? "other-found" : "found", class: side === undefined ? "" : "half", "aria-busy": String(!found && !error) },
    el("h2", {}, "Find ", el("mark", {}, text), side !== undefined && ` in ${run.id}`, el("small", {}, link({ find: undefined }, { id: "clear-find" }, "Clear"))),
    skipped > 0 && el("p", { class: "warning" }, `This file leaves out ${stepRange(1, skipped)}, so those weren't searched.`),
    found ? el("p", { class: "story" }, whereItEntered(found), whereItWasShown(found)) : el("p", { class: error ? "trouble" : "note" }, error?.message ?? "Searching every prompt…"),
    found?.matches?.[0] && el("details", {},
      el("summary", {}, counted(found.matchCount, "place"), found.matches.length > listedMatches && `, of which the first ${count(listedMatches)}`),
      el("ul", { class: "matches" }, found.matches.slice(0, listedMatches).map((match, i) => el("li", {},
        link({ tab: undefined, step: match.step ?? 1 }, { id: `match-${i}` }, `${match.step ? `step ${match.step}` : "the start"}, ${placeOf(match)}`),
        " ", el("code", {}, marked(match.excerpt ?? "", text))))))));
}
