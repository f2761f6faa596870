// The page's data, as html.go and steps.go write it.

/**
 * An infinite end of an interval is a string, as are 64-bit counts.
 * @typedef {{mean: number, low: number | string, high: number | string, count: number}} Estimate
 * @typedef {{scorer: string, value?: Estimate, difference?: Estimate, unscored: number}} Score
 * @typedef {{inputTokens: string, outputTokens: string, costUsd?: number}} Usage
 * @typedef {{name: string, runs: number, failed: number, noAnswer: number, steps: string,
 *   promptTokens: string, scores: Score[], usage: Usage, stopReasons: Record<string, number>}} VariantResult
 * @typedef {{name: string, budget: number, meanSizes: number[], maxSizes: number[]}} Variant
 * @typedef {{id: string, input: string, target: string}} Sample
 * @typedef {{id: string, sample: number, variant: number, epoch: number,
 *   verdict?: "passed" | "wrong" | "unscored" | "failed", status: string, error?: string, answer?: string,
 *   scores?: {value: number | null, detail?: string}[], tokens: number, cost: string, budget: number,
 *   sizes: number[], command?: string}} Run
 * @typedef {{title: string, size?: string, result?: {variants: VariantResult[]}, variants?: Variant[],
 *   samples?: Sample[], runs: Run[]}} Page
 */

/**
 * A text is pairs of numbers: where some lines start in `lines`, and how many they are.
 * @typedef {number[]} Lines
 * @typedef {{tokens: number, messages: {role: string, content: Lines}[]}} Prompt
 * @typedef {{number: number, unfinished?: boolean, prompt?: Prompt, feedbackPrompt?: Prompt, tiers?: string,
 *   output?: Lines, feedback?: Lines, reasoning?: Lines, compacted?: boolean, exitCode?: number,
 *   warnings?: string[], verdicts?: string[]}} Step
 * @typedef {{lines: string[] | null, steps: Step[] | null}} Detail
 */

/** @type {Page} */
export const page = JSON.parse(document.getElementById("data")?.textContent ?? "");

/**
 * Unpacks a run's steps. They are empty if the page leaves them out.
 * @param {number} index
 * @returns {Promise<Detail>}
 */
export async function loadDetail(index) {
  const packed = document.getElementById(`run-${index}`)?.textContent;
  if (!packed) return { lines: [], steps: [] };
  const bytes = Uint8Array.from(atob(packed), (c) => c.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/**
 * @param {Detail} detail
 * @param {Lines} text
 * @returns {string}
 */
export function textOf(detail, text) {
  const pieces = [];
  for (let i = 0; i < text.length; i += 2) {
    pieces.push(detail.lines?.slice(text[i], text[i] + text[i + 1]).join("\n"));
  }
  return pieces.join("\n");
}

/** @returns {string[]} */
export function scorerNames() {
  return page.result?.variants[0].scores.map((score) => score.scorer) ?? [];
}
