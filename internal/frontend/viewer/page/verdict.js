// Says in a sentence which variant won, and whether by more than chance.
import { call, inBackground } from "./data.js";
import { el, part } from "./dom.js";
import { count, counted, figure, signed } from "./format.js";

const namesList = new Intl.ListFormat("en-GB");

/**
 * @param {VariantResult} variant
 * @returns {string} Empty unless some of its runs outgrew their context.
 */
export function fullContexts({ stopReasons, runs }) {
  const full = stopReasons?.CONTEXT_FULL;
  return full ? `stopped on a full context in ${count(full)} of ${counted(runs, "run")}` : "";
}

/**
 * The best variant is tested against the next best, paired by sample. report/html.go
 * ranks them the same way, to put that comparison in a file.
 * @param {SuiteReply} reply
 * @param {number} scorer
 * @returns {Promise<string>}
 */
async function whoWon({ suite, spec, result }, scorer) {
  const mean = (/** @type {VariantResult} */ variant) => variant.scores?.[scorer].value?.mean ?? 0;
  const ranked = result.variants.filter((variant) => variant.scores?.[scorer].value).sort((a, b) => mean(b) - mean(a));
  const [best, name, done] = [ranked[0], spec.scorers?.[scorer].name, suite.state === "SUITE_STATE_FINISHED"];
  if (!best) return done ? "No run has a score." : "No run has a score yet.";
  const leaders = ranked.filter((variant) => mean(variant) === mean(best)).map((variant) => variant.name);
  const next = ranked.find((variant) => mean(variant) < mean(best));
  const start = `${done ? "" : "So far, "}${namesList.format(leaders)}`;
  if (!next) return `${start} ${leaders.length > 1 ? "tied at" : "scored"} ${figure(mean(best))} on ${name}.`;
  const { value } = await inBackground(["lead", suite.id, suite.createTime, best.name, next.name], [suite, spec.scorers], () =>
    call("CompareSuites", { suiteId: suite.id, variant: best.name, baselineSuiteId: suite.id, baselineVariant: next.name }));
  const lead = value?.comparisons?.find((c) => c.scorer === name && c.reduce === "mean" && c.variant === best.name && c.baselineVariant === next.name)?.difference;
  const clear = Number(lead?.low ?? 0) > 0;
  const verb = leaders.length > 1 ? "tied for the best score" : clear && done ? "won" : "scored highest";
  const scores = `${start} ${verb} on ${name}, with ${figure(mean(best))} against ${figure(mean(next))} for ${next.name}`;
  if (!lead) return value ? `${scores}. They share no scored sample, so chance can't be judged.` : `${scores}.`;
  const chance = clear ? "That is more than chance" : "That could be chance";
  return `${scores}. ${chance}: the lead is ${signed(lead.mean)}, with a 95% interval of ${signed(lead.low)} to ${signed(lead.high)} over ${counted(lead.count, "paired sample")}.`;
}

/**
 * @param {SuiteReply} reply
 * @param {number} scorer
 * @returns {Promise<Part | false>}
 */
export async function verdictPart(reply, scorer) {
  const sentence = reply.spec.scorers ? await whoWon(reply, scorer) : "";
  const causes = reply.result.variants.flatMap((variant) => [
    fullContexts(variant) && `${variant.name} ${fullContexts(variant)}.`,
    variant.failed && `${variant.name} had ${counted(variant.failed, "failed run")}, which its scores ${reply.spec.failedRuns === "wrong" ? "count as wrong" : "leave out"}.`,
  ]).filter(Boolean);
  return (!!sentence || causes.length > 0) && part(["verdict", sentence, causes], () =>
    el("section", { id: "verdict" }, sentence && el("p", { class: "story" }, sentence), causes.map((cause) => el("p", { class: "warning" }, cause))));
}
