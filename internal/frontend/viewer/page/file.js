// Answers the page's calls from the replies that a report holds. file.go writes them.
import { entriesOf, holds, outcomeOf, readableArguments } from "./entries.js";
import { ApiError } from "./server.js";

/**
 * @typedef {object} Detail
 * @property {string[]} pieces
 * @property {number[]} summary
 * @property {number[]} spec
 * @property {number} after
 * @property {number[][] | null} steps
 * @property {number[][] | null} prompts
 * @property {Replayed[] | null} changes
 * @property {Record<number, number[]>} feedbackPrompts
 */

/** @type {PageData} */
export const pageData = JSON.parse(document.getElementById("data")?.textContent ?? "{}");

const runsInFile = pageData.file?.runs ?? [];
const placeInFile = new Map(runsInFile.map((run, i) => [run.id, i]));

/** @type {Map<string, Promise<Detail>>} */
const unpacked = new Map();

/** @type {(what: string) => ApiError} */
const leftOut = (what) => new ApiError("left_out", `This file leaves out ${what}. A larger --html-steps holds more, and lineval view shows all.`);

/**
 * @param {string} id
 * @returns {Promise<Detail>}
 */
async function detailOf(id) {
  if (!placeInFile.has(id)) throw new ApiError("not_found", `This file has no run "${id}".`);
  const packed = document.getElementById(`packed-${placeInFile.get(id)}`)?.textContent;
  if (!packed) throw leftOut("this run's steps");
  const detail = unpacked.get(id) ?? unpack(packed);
  unpacked.set(id, detail);
  return detail;
}

/**
 * @param {string} base64
 * @returns {Promise<Detail>}
 */
function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/**
 * @param {Detail} detail
 * @param {number[]} ranges
 * @returns {any}
 */
function joined({ pieces }, ranges) {
  let json = "";
  for (let i = 0; i < ranges.length; i += 2) json += pieces.slice(ranges[i], ranges[i] + ranges[i + 1]).join("");
  return JSON.parse(json);
}

/**
 * A prompt is kept without the messages that it repeats, so those are gathered from the ones before it.
 * @param {Detail} detail
 * @param {number} index
 * @returns {Prompt}
 */
function promptAt(detail, index) {
  const own = (/** @type {number} */ i) => /** @type {Prompt} */ (joined(detail, detail.prompts?.[i] ?? []));
  const repeated = (/** @type {number} */ i) => detail.changes?.[i].repeatedMessages ?? 0;
  const prompt = own(index);
  const stretches = [prompt.messages ?? []];
  for (let i = index - 1, missing = repeated(index); missing > 0; missing = Math.min(missing, repeated(i--))) {
    if (repeated(i) < missing) stretches.push((own(i).messages ?? []).slice(0, missing - repeated(i)));
  }
  return { ...prompt, messages: stretches.reverse().flat() };
}

/**
 * @param {string} id
 * @param {number} afterStep
 * @returns {Promise<Detail>}
 */
async function detailAfter(id, afterStep) {
  const detail = await detailOf(id);
  if (afterStep < detail.after) throw leftOut(`the steps before ${detail.after + 1}`);
  return detail;
}

/** @type {(id: string) => Promise<number>} */
export const stepsLeftOut = async (id) => (pageData.file ? (await detailOf(id)).after : 0);

/** @type {{[M in keyof Rpcs]?: (request: Rpcs[M][0]) => Promise<Rpcs[M][1] | undefined>}} */
export const fileAnswers = {
  GetSuite: async () => pageData.file?.suite,
  CompareSuites: async () => ({ comparisons: pageData.file?.comparisons }),
  GetPromptSizes: async ({ runIds }) => ({ runs: runIds.map((id) => ({ tokens: runsInFile[placeInFile.get(id) ?? -1]?.sizes })) }),

  async GetRunSummary({ runId }) {
    const place = placeInFile.get(runId) ?? -1;
    const result = runsInFile[place]?.result;
    if (result && !document.getElementById(`packed-${place}`)) {
      const labels = { "lineval.suite": pageData.file?.suite?.suite.id ?? "", "lineval.sample": result.sampleId };
      return { summary: { title: result.input, run: { ...result, id: runId, stepCount: result.steps, labels } } };
    }
    const detail = await detailOf(runId);
    return { summary: joined(detail, detail.summary) };
  },

  async GetRun({ runId }) {
    const detail = await detailOf(runId);
    return { spec: joined(detail, detail.spec) };
  },

  async ListSteps({ runId, afterStep, pageSize }) {
    const detail = await detailAfter(runId, afterStep);
    return { steps: detail.steps?.slice(afterStep - detail.after).slice(0, pageSize).map((step) => joined(detail, step)) };
  },

  async GetPrompt({ runId, step }) {
    const detail = await detailAfter(runId, step - 1);
    if (!detail.feedbackPrompts[step]) throw new ApiError("not_found", "No feedback was asked for at this step.");
    return { prompt: joined(detail, detail.feedbackPrompts[step]) };
  },

  async ReplayPrompts({ runId, afterStep, lastStep, tiersOnly }) {
    const detail = await detailAfter(runId, afterStep);
    const [first, changes] = [afterStep - detail.after, detail.changes ?? []];
    return (detail.prompts ?? []).slice(first, lastStep - detail.after).map((_, i) => ({
      changes: changes.slice(i === 0 ? 0 : first + i, first + i + 1).flatMap((step) => step.changes ?? []),
      prompt: tiersOnly ? { step: afterStep + i + 1 } : promptAt(detail, first + i),
    }));
  },

  async FindText({ runId, text }) {
    const detail = await detailOf(runId);
    /** @type {Required<Found>} */
    const found = { matches: [], matchCount: 0, shown: [], lastStep: 0 };
    const search = (/** @type {number} */ step, /** @type {{part: string, tool?: string, text: string}} */ entry) => {
      const whole = entry.part === "arguments" ? withoutEscapes(entry.text) : entry.text;
      const at = whole.toLowerCase().indexOf(text.toLowerCase());
      if (at < 0) return;
      const excerpt = whole.slice(Math.max(whole.lastIndexOf("\n", at) + 1, at - 60), at + 180).split("\n")[0].trim();
      found.matchCount = found.matches.push({ step, part: entry.part, tool: entry.tool, excerpt });
    };
    let firstHolder = -1;
    for (const [i, ranges] of (detail.prompts ?? []).entries()) {
      const { step, messages = [] } = /** @type {Prompt} */ (joined(detail, ranges));
      if (step === 1) messages.forEach((m) => search(0, { part: m.role === "system" ? "system" : "input", text: m.content ?? "" }));
      found.lastStep = step;
      const repeated = detail.changes?.[i].repeatedMessages ?? 0;
      if (firstHolder < 0 || firstHolder >= repeated) {
        const at = messages.findIndex((m) => holds(m.content, text) || m.toolCalls?.some((c) => holds(withoutEscapes(c.arguments), text)));
        firstHolder = at < 0 ? at : repeated + at;
      }
      if (firstHolder < 0) continue;
      const latest = found.shown.at(-1);
      if (latest?.last === step - 1) latest.last = step;
      else found.shown.push({ first: step, last: step });
    }
    detail.steps?.forEach((step, i) => entriesOf(joined(detail, step)).forEach((entry) => search(detail.after + i + 1, entry)));
    return found;
  },

  async SearchSamples({ query = "", filter, scorer, sampleId, skip = 0, pageSize = 25 }) {
    const bySample = Map.groupBy(runsInFile.flatMap((run) => run.result ?? []), (result) => result.sampleId);
    const matching = [...bySample.values()].filter((results) => {
      const outcomes = results.map((result) => outcomeOf(result, scorer).outcome);
      const passed = outcomes.filter((outcome) => outcome === "passed").length;
      /** @type {Record<string, boolean>} */
      const went = {
        SAMPLE_FILTER_NOT_PASSED: passed < results.length,
        SAMPLE_FILTER_MIXED: passed > 0 && passed < results.length,
        SAMPLE_FILTER_FAILED: outcomes.includes("failed") || outcomes.includes("unscored"),
      };
      return (!filter || went[filter]) && (!sampleId || sampleId === results[0].sampleId) &&
        results.some((r) => [r.sampleId, r.input, r.target, r.answer, r.error].some((text) => holds(text, query)));
    });
    return { samples: matching.slice(skip, skip + pageSize).map((results) => ({ results })), total: matching.length };
  },
};

/** @type {(json?: string) => string} */
const withoutEscapes = (json = "") => (json.includes("\\") ? `${json}\n${readableArguments(json)}` : json);
