// Reads runs and suites, from the server or from the file, and remembers what can't change.
import { fileAnswers, pageData } from "./file.js";
import { ApiError, callServer } from "./server.js";

/**
 * @template {keyof Rpcs} M
 * @param {M} method
 * @param {Rpcs[M][0]} request
 * @returns {Promise<Rpcs[M][1]>}
 */
export async function call(method, request) {
  const reply = await (pageData.file ? fileAnswers[method]?.(request) : callServer(method, request));
  if (!reply) throw new ApiError("not_found", "That isn't in this file.");
  return /** @type {Rpcs[M][1]} */ (reply);
}

/** The least recently used comes first. @type {Map<string, Promise<any>>} */
const remembered = new Map();

/**
 * @template T
 * @param {unknown[]} key
 * @param {() => Promise<T>} load
 * @returns {Promise<T>}
 */
export function cached(key, load) {
  const name = JSON.stringify(key);
  const value = remembered.get(name) ?? load();
  remembered.delete(name);
  remembered.set(name, value);
  value.catch(() => remembered.delete(name));
  if (remembered.size > 100) remembered.delete([...remembered.keys()][0]);
  return value;
}

/** @type {Map<string, {version?: string, loading?: Promise<void>, value?: any, error?: Error}>} */
const slowLoads = new Map();

/**
 * Loads what is slow without holding up the page, which is drawn again when it comes.
 * Until a new version has come, it gives the last one.
 * @template T
 * @param {unknown[]} key
 * @param {unknown} version
 * @param {() => Promise<T>} load
 * @returns {Promise<{value?: T, error?: Error}>}
 */
export async function inBackground(key, version, load) {
  const [name, wanted] = [JSON.stringify(key), JSON.stringify(version)];
  const state = slowLoads.get(name) ?? {};
  slowLoads.set(name, state);
  if (state.version !== wanted && !state.loading) {
    let late = false;
    state.loading = load().then(
      (value) => void Object.assign(state, { value, error: undefined, version: wanted }),
      (error) => void Object.assign(state, { error, version: error.code === "unavailable" ? undefined : wanted }),
    ).then(() => {
      state.loading = undefined;
      if (late) dispatchEvent(new Event("loaded"));
    });
    await Promise.race([state.loading, new Promise((done) => setTimeout(done, 150))]);
    late = true;
  }
  return { value: state.value, error: state.error };
}

/** An id can be used again once its run is deleted. @type {(run: Run) => unknown[]} */
export const identity = (run) => [run.id, run.createTime];

/** Changes when the run does. @type {(run: Run) => unknown[]} */
export const progressOf = (run) => [...identity(run), run.state, run.stepCount, run.usage];

/** @type {(run: Run) => boolean} */
export const isLive = (run) => run.state === "RUN_STATE_RUNNING" || run.state === "RUN_STATE_WAITING";

/**
 * @param {string} handle
 * @returns {Promise<string>}
 */
async function wholeText(handle) {
  let [text, pageToken] = ["", ""];
  do {
    const page = await call("Peek", { handle, pageSize: 1_000_000, pageToken });
    [text, pageToken] = [text + (page.text ?? ""), page.nextPageToken ?? ""];
  } while (pageToken);
  return text;
}

/**
 * Fetches the texts that were cut to fit a reply.
 * @param {Step} step
 * @returns {Promise<Step>}
 */
async function wholeStep(step) {
  if (!step.truncated || pageData.file) return step;
  for (const name of /** @type {const} */ (["output", "feedback", "reasoning"])) {
    const handle = step[`${name}Handle`];
    if (handle) step[name] = await wholeText(handle);
  }
  for (const made of step.toolCalls ?? []) {
    if (made.argumentsHandle) made.arguments = await wholeText(made.argumentsHandle);
    if (made.result?.textHandle) made.result.text = await wholeText(made.result.textHandle);
  }
  return step;
}

/**
 * @param {Run} run
 * @param {number} first
 * @param {number} last Past the run's end: its end.
 * @returns {Promise<Step[]>}
 */
export async function fetchSteps(run, first, last) {
  /** @type {Step[]} */
  const steps = [];
  for (let left; (left = Math.min(last, run.stepCount ?? 0) - first + 1 - steps.length) > 0;) {
    const page = await call("ListSteps", { runId: run.id, afterStep: first - 1 + steps.length, pageSize: left });
    if (!page.steps?.length) break;
    steps.push(...await Promise.all(page.steps.map(wholeStep)));
  }
  return steps;
}

/** @type {typeof fetchSteps} */
export function loadSteps(run, first, last) {
  const load = () => fetchSteps(run, first, last);
  if (last < (run.stepCount ?? 0)) return cached(["steps", identity(run), first, last], load);
  // A recorded run's last step gains its results later, which nothing in the run shows.
  return run.recorded && isLive(run) ? load() : cached(["steps", progressOf(run), first, last], load);
}

/** @type {(prompt: Prompt) => Promise<Prompt>} */
const wholePrompt = async (prompt) => (prompt.truncated && prompt.handle ? JSON.parse(await wholeText(prompt.handle)) : prompt);

/** @typedef {{prompt: Prompt, items: Item[]}} Seen What a step saw. An item that isn't listed is folded. */

/**
 * @param {Run} run
 * @param {number} first
 * @param {number} last
 * @param {boolean} [tiersOnly]
 * @returns {Promise<Seen[]>}
 */
export function loadPrompts(run, first, last, tiersOnly) {
  return cached(["prompts", last <= (run.stepCount ?? 0) ? identity(run) : progressOf(run), first, last, tiersOnly], async () => {
    /** @type {Map<string, Item>} */
    const items = new Map();
    const seen = [];
    for (const { changes = [], prompt } of await call("ReplayPrompts", { runId: run.id, afterStep: first - 1, lastStep: last, tiersOnly })) {
      for (const item of changes) items.set(`${item.step} ${item.role} ${item.id}`, item);
      if (prompt) seen.push({ prompt: await wholePrompt(prompt), items: [...items.values()] });
    }
    return seen;
  });
}

/** @type {(run: Run, step: number) => Promise<Prompt>} */
export const loadFeedbackPrompt = async (run, step) =>
  wholePrompt((await call("GetPrompt", { runId: run.id, step, role: "ROLE_FEEDBACK", itemsAfterStep: step })).prompt);

/** @type {(run: Run) => Promise<object>} */
export const loadSpec = (run) => cached(["spec", identity(run), run.state], async () => {
  const { spec, specHandle = "" } = await call("GetRun", { runId: run.id });
  return spec ?? JSON.parse(await wholeText(specHandle));
});
