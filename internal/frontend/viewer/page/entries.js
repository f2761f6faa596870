// What steps and results are made of, for the page and for a file's searches alike.

/**
 * One text of a step.
 * @typedef {object} Entry
 * @property {string} part As a TextMatch names it.
 * @property {string} text
 * @property {string} [item] The key of its items. Unset if no prompt shows it as this step's.
 * @property {string} [tool]
 * @property {boolean} [failed]
 * @property {string} [note]
 * @property {Media[]} [media]
 */

/** Items that are parts of one text share a key. @type {(item: {step: number, role: string, callId?: string}) => string} */
export const itemKey = ({ step, role, callId = "" }) => `${step} ${role === "ROLE_OUTPUT" ? "out" : "in"} ${callId}`;

/** @type {(duration?: string) => string} */
export const seconds = (duration) => (duration && parseFloat(duration) >= 0.05 ? `${parseFloat(duration).toFixed(1)} s` : "");

/**
 * @param {Step} step
 * @returns {Entry[]}
 */
export function entriesOf(step) {
  const key = (/** @type {string} */ role, callId = "") => itemKey({ step: step.number, role, callId });
  /** @type {Entry[]} */
  const entries = [];
  if (step.opening) entries.push({ part: "user", text: step.opening, item: key("ROLE_FEEDBACK") });
  if (step.reasoning) entries.push({ part: "reasoning", text: step.reasoning });
  if (step.output || !step.toolCalls) entries.push({ part: "output", text: step.output ?? "", item: key("ROLE_OUTPUT") });
  for (const { id, name: tool, arguments: text = "", result } of step.toolCalls ?? []) {
    entries.push({ part: "arguments", tool, text, item: key("ROLE_OUTPUT", id) });
    if (result) {
      entries.push({ part: "result", tool, text: result.text ?? "", item: key("ROLE_TOOL", id), failed: result.isError, note: seconds(result.duration), media: result.media });
    }
  }
  if (step.feedbackHandle) {
    const note = step.exitCode === undefined ? "" : `exit code ${step.exitCode}`;
    entries.push({ part: step.format ? "user" : "feedback", text: step.feedback ?? "", item: key("ROLE_FEEDBACK"), note });
  }
  return entries;
}

/**
 * Writes a call's arguments a field to a line, with their strings as they read.
 * @param {string} json
 * @returns {string}
 */
export function readableArguments(json) {
  try {
    const fields = JSON.parse(json);
    // Parsing rounds a long integer.
    if (fields?.constructor !== Object || json.trim() === "{}" || /[:,[]\s*-?\d{16}/.test(json)) return json;
    return Object.entries(fields).map(([name, value]) => {
      const text = typeof value === "string" ? value : JSON.stringify(value);
      return `${name}:${text.includes("\n") ? "\n" : " "}${text}`;
    }).join("\n");
  } catch {
    return json;
  }
}

/** @type {(text: string | undefined, wanted: string) => boolean} */
export const holds = (text = "", wanted) => text.toLowerCase().includes(wanted.toLowerCase());

/**
 * With no scorers, a run passes by finishing.
 * @param {SampleResult} result
 * @param {string} [scorer] Default: the first.
 * @returns {{outcome: "passed" | "wrong" | "unscored" | "failed", score?: SampleScore}}
 */
export function outcomeOf(result, scorer) {
  const score = result.scores?.find((given) => !scorer || given.scorer === scorer);
  if (result.state !== "RUN_STATE_FINISHED") return { outcome: "failed" };
  if (score && score.value === undefined) return { outcome: "unscored", score };
  return { outcome: !score || score.passed ? "passed" : "wrong", score };
}
