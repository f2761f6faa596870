const compactNumber = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const plainNumber = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });

/** @type {(n?: Wide) => string} */
export const count = (n = 0) => (Math.abs(Number(n)) < 1e6 ? plainNumber : compactNumber).format(Number(n));

/** @type {(n: Wide | undefined, noun: string) => string} */
export const counted = (n, noun) => `${count(n)} ${noun}${Number(n) === 1 ? "" : "s"}`;

/** An enum's value as people say it, such as "max steps". @type {(name?: string) => string} */
export const word = (name = "") => name.replace(/^(RUN_STATE|SUITE_STATE|STOP_REASON|ROLE|TIER)_/, "").replaceAll("_", " ").toLowerCase();

/** @type {(first: number, last: number) => string} */
export const stepRange = (first, last) => (first === last ? `step ${first}` : `steps ${first}–${last}`);

/** @type {(time?: string) => string} */
export const when = (time) => (time ? new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }) : "");

/** @type {(usage?: Usage) => number} */
export const tokensOf = (usage) => Number(usage?.inputTokens ?? 0) + Number(usage?.outputTokens ?? 0);

/**
 * @param {Usage} [usage]
 * @returns {string} Empty where no price is known.
 */
export function costOf(usage) {
  const cost = usage?.costUsd;
  if (cost === undefined) return "";
  return `$${cost > 0 && cost < 0.00005 ? cost.toPrecision(1) : cost.toFixed(cost < 1 ? 4 : 2)}`;
}

/**
 * @param {Usage} [usage]
 * @returns {string}
 */
export function describeUsage(usage) {
  if (!usage || !tokensOf(usage)) return costOf(usage);
  const cached = Number(usage.cachedInputTokens ?? 0);
  const share = cached ? ` (${Math.floor((100 * cached) / Number(usage.inputTokens ?? cached))}%)` : "";
  const written = usage.cacheWriteTokens && `${count(usage.cacheWriteTokens)} written to the cache`;
  return [`${count(usage.inputTokens)} in`, `${count(cached)} cached${share}`, written, `${count(usage.outputTokens)} out`, costOf(usage)].filter(Boolean).join(" · ");
}

/**
 * Rounds a score, but never onto a whole number or the pass mark, which would misstate it.
 * @param {Wide} [score]
 * @param {number} [passAt]
 * @returns {string}
 */
export function figure(score = 0, passAt) {
  const value = Number(score);
  const misleads = (/** @type {number} */ rounded) => Math.abs(rounded - value) > 1e-12 && (Number.isInteger(rounded) || rounded === passAt);
  let digits = 3;
  while (digits < 12 && misleads(Number(value.toFixed(digits)))) digits++;
  return value.toFixed(digits).replace(/^-(?=[0.]+$)/, "").replace("-", "−").replace("Infinity", "∞");
}

/** @type {(difference?: Wide) => string} */
export const signed = (difference = 0) => (Number(difference) > 0 ? "+" : "") + figure(difference);

/**
 * @param {{state: string, stopReason?: string}} run
 * @returns {string}
 */
export function stateOf({ state, stopReason }) {
  return word(state) + (stopReason ? `: ${word(stopReason)}` : "");
}

/**
 * @param {Strategy} [strategy]
 * @returns {string}
 */
export function describeStrategy(strategy = {}) {
  const kind = Object.entries(strategy).find(([, value]) => typeof value === "object")?.[0] ?? "";
  return kind + (strategy.tokenBudget ? `, within ${counted(strategy.tokenBudget, "token")}` : "");
}
