// Turns the markers in a prompt into buttons, each of which opens what it hides.
import { loadSteps } from "./data.js";
import { button, el, fillLater } from "./dom.js";
import { entriesOf, itemKey, readableArguments } from "./entries.js";
import { counted, stepRange } from "./format.js";
import { historyOf, longText, marked, mediaOf } from "./steps.js";

/** @import {Child} from "./dom.js" */
/** @import {Seen} from "./data.js" */
/** @import {Entry} from "./entries.js" */

/** @typedef {{run: Run, seen: Seen, find?: string}} Reading A prompt that is being read. */
/** @typedef {{step: number, item?: Item}} Owner Whose text a marker stands in. A plain run's markers name only the step. */

// These are the wordings of packages layout and conversation, which stored prompts fix for good.
const markerShapes = /(\[…(?: (?:steps? \d|lines? \d|#\d|not listed: )[^\]\n]*)?\]|^\[#\d+(?:-\d+)? [^\n]*\]$|(?<=^Excerpts of the earlier steps, )#\d+(?:-\d+)?)/m;

/**
 * @param {ChatMessage} message
 * @param {Reading} reading
 * @returns {HTMLElement} Its text is exactly the message's, until a marker is opened.
 */
export function textWithMarkers({ content = "", role }, reading) {
  const pieces = content.split(markerShapes);
  const pre = el("pre", { class: "exact" });
  /** @type {Owner | undefined} */
  let latest;
  /** @type {[number, number] | undefined} */
  let digest;
  pieces.forEach((piece, i) => {
    if (i % 2 === 0) return pre.append(...marked(piece, reading.find));
    const [steps, lines, ids] = [/^\[… steps? (\d+)(?:-(\d+))?/, /^\[… (?:step \d+ |#\d+ )?lines? (\d+)(?:-(\d+))?\]$/, /^(?:\[… |\[)?#(\d+)(?:-(\d+))?/].map((shape) => {
      const match = shape.exec(piece);
      return match ? /** @type {[number, number]} */ ([Number(match[1]), Number(match[2] ?? match[1])]) : undefined;
    });
    const item = ids && ids[0] === ids[1] ? reading.seen.items.find(({ id }) => id === ids[0]) : undefined;
    if (item) latest = { step: item.step, item };
    else if (ids) [digest, latest] = [stepsOfIds(ids, reading.seen), undefined];
    else if (steps) latest = { step: steps[1] };
    const owner = latest;
    const span = (ids && !item) || piece.startsWith("[… not listed") ? digest : !lines && steps;
    const around = { before: pieces[i - 1], after: pieces[i + 1], role };
    if (span && span[0] <= span[1] && span[1] < reading.seen.prompt.step) {
      pre.append(opener(piece, () => foldedSteps(span[0], span[1], reading)));
    } else if (!span && owner && owner.step <= reading.seen.prompt.step) {
      pre.append(opener(piece, () => hiddenText(owner, lines ?? (piece === "[…]" ? "gap" : "all"), around, reading)));
    } else {
      pre.append(...marked(piece, reading.find));
    }
  });
  return pre;
}

/**
 * @param {string} marker
 * @param {() => Promise<Child | Child[]>} load
 * @returns {HTMLElement}
 */
function opener(marker, load) {
  const opened = el("div", { class: "opened" });
  return button(marker, (pressed) => {
    const opens = pressed.ariaExpanded === "false";
    pressed.ariaExpanded = String(opens);
    if (!opens) return opened.remove();
    pressed.after(opened);
    void fillLater(opened, load);
  }, { class: "marker", "aria-expanded": "false" });
}

/**
 * The prompt doesn't say which step a folded id is from, so this takes the nearest ones that it does know.
 * @param {[number, number]} ids
 * @param {Seen} seen
 * @returns {[number, number]}
 */
function stepsOfIds([first, last], { items, prompt }) {
  const known = items.toSorted((a, b) => (a.id ?? 0) - (b.id ?? 0));
  const next = known.find(({ id = 0 }) => id >= last);
  const end = next ? next.step - Number(next.id === last + 1 && next.role === "ROLE_OUTPUT") : prompt.step - 1;
  return [known.findLast(({ id = 0 }) => id <= first)?.step ?? 1, end];
}

/**
 * @param {number} first
 * @param {number} last
 * @param {Reading} reading
 * @returns {Promise<Child[]>}
 */
async function foldedSteps(first, last, reading) {
  const end = Math.min(last, first + 9);
  const rest = el("div", { tabindex: -1 });
  if (end < last) {
    rest.append(button(`Show more (${counted(last - end, "step")} left)`, () => {
      rest.focus();
      void fillLater(rest, () => foldedSteps(end + 1, last, reading));
    }, { class: "more" }));
  }
  return [...historyOf(await loadSteps(reading.run, first, end), reading.seen.items, reading.find), rest];
}

/**
 * @param {Owner} owner
 * @param {[number, number] | "gap" | "all"} hidden Lines, or a gap that only the text around it places.
 * @param {{before: string, after: string, role: string}} around
 * @param {Reading} reading
 * @returns {Promise<Child[]>}
 */
async function hiddenText({ step, item }, hidden, around, { run, seen, find }) {
  const before = around.before.trimEnd().split("\n").pop()?.trim().slice(-60) ?? "";
  const after = around.after.trimStart().split("\n")[0].trim().slice(0, 60);
  /** How well an entry fits the text around the marker. */
  const fit = (/** @type {Entry} */ { text, part }) => {
    const lines = text.split("\n");
    const near = typeof hidden === "string" ? text : lines.slice(Math.max(0, hidden[0] - 2), hidden[1] + 1).join("\n");
    const longEnough = typeof hidden === "string" || hidden[1] <= lines.length;
    return 8 * Number(longEnough) + 2 * [before, after].filter((side) => side && near.includes(side)).length + Number((part === "output") === (around.role === "assistant"));
  };
  const entries = (await loadSteps(run, step, step)).flatMap(entriesOf).filter((entry) => entry.item && (!item || entry.item === itemKey(item)));
  const entry = entries.sort((a, b) => fit(b) - fit(a))[0];
  if (!entry) return [el("p", { class: "note" }, `Step ${step} has no such text.`)];
  const whole = entry.part === "arguments" ? readableArguments(entry.text) : entry.text;
  // An item that is one part of a message numbers its own lines, and not the message's.
  const isPart = item && seen.items.filter((other) => itemKey(other) === entry.item).length > 1;
  let [text, label] = [whole, "all of"];
  if (typeof hidden !== "string" && !isPart) {
    [text, label] = [whole.split("\n").slice(hidden[0] - 1, hidden[1]).join("\n"), `${stepRange(...hidden).replace("step", "line")} of`];
  } else if (hidden !== "all" && before && whole.split(before).length === 2) {
    const rest = whole.split(before)[1];
    [text, label] = [rest.slice(0, after && rest.includes(after) ? rest.indexOf(after) : undefined).replace(/^\n|\n$/g, ""), "hidden in"];
  }
  return [el("p", { class: "note" }, `${label} step ${step}'s ${entry.part}`), ...longText(text, find), ...(hidden === "all" ? mediaOf(entry.media) : [])];
}
