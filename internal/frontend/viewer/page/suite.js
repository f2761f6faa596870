// One suite, as its results fill in.
import { call } from "./data.js";
import { el, facts, part } from "./dom.js";
import { pageData } from "./file.js";
import { count, counted, describeUsage, when } from "./format.js";
import { tabs } from "./route.js";
import { labelChips, stateBadge } from "./runheader.js";
import { sampleFilters, sampleParts, samplesPerPage, sizesPart } from "./samples.js";
import { groupCard, scoreCard, tokenCard } from "./scores.js";
import { verdictPart } from "./verdict.js";

/**
 * @param {Suite} suite
 * @returns {HTMLElement}
 */
export function suiteProgress({ progress: { done = 0, total = 0, failed } = {} }) {
  return el("span", {}, done < total && el("progress", { value: done, max: total, "aria-hidden": "true" }),
    `${count(done)} of ${count(total)}`, failed && el("span", { class: "trouble" }, `, ${count(failed)} failed`));
}

/**
 * @param {string} suiteId
 * @param {Route} route
 * @returns {Promise<View>}
 */
export async function suiteView(suiteId, route) {
  const skip = Math.max(0, Math.floor(Number(route.skip)) || 0);
  const filter = sampleFilters.find(([name]) => name === route.show)?.[2];
  const [reply, page] = await Promise.all([
    call("GetSuite", { suiteId }),
    call("SearchSamples", { suiteId, query: route.q, filter, scorer: route.scorer, skip, pageSize: samplesPerPage }),
  ]);
  const { suite, spec, result: { variants } } = reply;
  const scorers = spec.scorers ?? [];
  const scorer = Math.max(0, scorers.findIndex(({ name }) => name === route.scorer));
  const [verdict, sizes] = await Promise.all([verdictPart(reply, scorer), sizesPart(reply, page)]);
  return {
    title: suite.id,
    target: (route.skip || route.show || route.q) && "filters",
    parts: [
      part(["suite", suite], () => el("header", {},
        !pageData.file && el("p", { class: "crumbs" }, el("a", { id: "back", href: "#list=suites" }, "‹ Suites")),
        el("h1", { id: "title", tabindex: -1 }, suite.id, " ", stateBadge(suite)),
        suite.error && el("p", { class: "trouble" }, suite.error),
        facts([
          ["Size", [counted(suite.sampleCount, "sample"), counted(variants.length, "variant"), counted(spec.epochs, "epoch")].join(" × ")],
          ["Runs done", el("span", { id: "progress" }, suiteProgress(suite))], ["Tokens and cost", describeUsage(suite.progress?.usage)],
          ["Started", when(suite.createTime)], ["Labels", labelChips(suite.labels, "suites")],
        ]))),
      scorers.length > 1 && part(["scorers", scorers, scorer], () => el("div", { class: "tools" }, el("span", { class: "quiet" }, "Scorer"),
        tabs("Scorer", "scorer", scorers.map(({ name }) => [name, name]), scorers[scorer].name, { skip: undefined }))),
      verdict,
      part(["scores", variants, scorer], () => scoreCard(variants, scorer)),
      variants[0].scores?.[scorer].figures && part(["groups", variants, scorer], () => groupCard(variants, scorer)),
      scorers.length > 0 && part(["tokens", variants, scorer], () => tokenCard(variants, scorer)),
      sizes,
      ...sampleParts(variants.map(({ name }) => name), page, skip, route),
    ],
  };
}
