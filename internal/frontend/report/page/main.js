import { page, scorerNames } from "./data.js";
import { chooser, el } from "./dom.js";
import { runView } from "./run.js";
import { sampleList } from "./samples.js";
import { summary } from "./summary.js";

/** @returns {HTMLElement | undefined} The suite's view, if this is a suite's page. */
function suiteView() {
  const variants = page.result?.variants;
  if (!variants) return undefined;
  const figures = el("div", {}, summary(variants, 0));
  const samples = sampleList(page.samples ?? []);
  const scorers = chooser("Scorer", scorerNames(), (scorer) => {
    figures.replaceChildren(...summary(variants, scorer));
    samples.setScorer(scorer);
  });
  return el("div", { id: "suite" }, scorerNames().length > 1 && el("div", { class: "tools" }, scorers), figures, samples.root);
}

const overview = suiteView();
const content = el("div");
let overviewScroll = 0;

/** Shows what the address names: "#run=3&step=7", or else the whole. */
async function route() {
  const query = new URLSearchParams(location.hash.slice(1));
  const index = overview ? Number(query.get("run") ?? NaN) : 0;
  if (overview?.isConnected) overviewScroll = scrollY;
  const view = page.runs[index] ? await runView(index, Number(query.get("step"))) : overview;
  content.replaceChildren(view ?? "");
  scrollTo(0, view === overview ? overviewScroll : 0);
}

document.getElementById("page")?.replaceChildren(
  el("header", {}, el("span", { class: "brand" }, overview ? "lineval suite" : "lineval run"), el("h1", {}, page.title), el("p", { class: "note" }, page.size)),
  content,
);
addEventListener("hashchange", route);
route();
