// The lists of runs, conversations and suites.
import { call } from "./data.js";
import { dataTable, el, entryForm, part } from "./dom.js";
import { holds } from "./entries.js";
import { costOf, count, tokensOf, when } from "./format.js";
import { address, go, link, tabs } from "./route.js";
import { labelChips, stateBadge } from "./runheader.js";
import { clipped } from "./samples.js";
import { suiteProgress } from "./suite.js";

const rowsPerPage = 50;

/**
 * @param {string} [label] As "name=value".
 * @returns {Labels | undefined}
 */
function labelFilter(label) {
  const [name, ...value] = label?.split("=") ?? [];
  return name ? { [name]: value.join("=") } : undefined;
}

/**
 * A search may give an empty page, so this reads on until it has something to show.
 * @template T
 * @param {string | undefined} pageToken
 * @param {(pageToken?: string) => Promise<[T[] | undefined, string | undefined]>} read
 * @returns {Promise<{rows: T[], next?: string}>}
 */
async function firstRows(pageToken, read) {
  const at = location.hash;
  for (;;) {
    const [rows = [], next] = await read(pageToken);
    if (rows.length || !next || location.hash !== at) return { rows, next };
    pageToken = next;
  }
}

/**
 * @param {RunSummary[]} runs
 * @param {Route} route
 * @returns {HTMLElement}
 */
function runTable(runs, { list = "runs", pick, q = "" }) {
  const compare = (/** @type {string} */ id) => {
    if (!pick) return link({ pick: id }, { id: `pick-${id}`, "aria-label": `Compare ${id} with another run` }, "Compare");
    return id === pick ? link({ pick: undefined }, { id: `pick-${id}` }, "Cancel") : link({ run: pick, other: id, pick: undefined }, { id: `pick-${id}` }, "With this");
  };
  return dataTable("rows", ["Run", "State", "Steps", "Tokens", "Cost", "Started", ""], runs.map(({ run, title }) => [
    el("th", { scope: "row", class: "text" }, link({ run: run.id, find: isNamed(run, q) ? undefined : q, pick: undefined }, { id: `open-${run.id}` }, run.id), " ", labelChips(run.labels, list),
      el("small", { class: run.error ? "trouble" : "" }, clipped(run.error ?? title, 160))),
    el("td", {}, stateBadge(run)), el("td", { class: "number" }, count(run.stepCount)),
    el("td", { class: "number" }, tokensOf(run.usage) > 0 && count(tokensOf(run.usage))), el("td", { class: "number" }, costOf(run.usage)),
    el("td", { class: "date" }, when(run.createTime)), el("td", { class: "date" }, compare(run.id)),
  ]));
}

/**
 * @param {Suite[]} suites
 * @returns {HTMLElement}
 */
function suiteTable(suites) {
  return dataTable("rows", ["Suite", "State", "Runs done", "Cost", "Started"], suites.map((suite) => [
    el("th", { scope: "row", class: "text" }, el("a", { id: `open-${suite.id}`, href: address({ suite: suite.id }, {}) }, suite.id), " ", labelChips(suite.labels, "suites")),
    el("td", {}, stateBadge(suite)), el("td", { class: "number" }, suiteProgress(suite)),
    el("td", { class: "number" }, costOf(suite.progress?.usage)), el("td", { class: "date" }, when(suite.createTime)),
  ]));
}

/** @type {(named: {id: string, labels?: Labels}, query: string) => boolean} */
const isNamed = ({ id, labels = {} }, query) => [id, ...Object.entries(labels).map((pair) => pair.join("="))].some((text) => holds(text, query));

/**
 * @param {Route} route
 * @returns {Promise<{table: Part | false, next?: string}>}
 */
async function loadList(route) {
  const { list, q: query = "", state } = route;
  const labels = labelFilter(route.label);
  if (list === "suites") {
    const { rows, next } = await firstRows(route.page, async (pageToken) => {
      const page = await call("ListSuites", { labels, pageToken, pageSize: query ? 400 : rowsPerPage });
      return [page.suites?.filter((suite) => isNamed(suite, query)), page.nextPageToken];
    });
    return { next, table: rows.length > 0 && part(["suites", rows], () => el("section", {}, suiteTable(rows))) };
  }
  const { rows, next } = await firstRows(route.page, async (pageToken) => {
    const page = await call("SearchRuns", {
      query, labels, pageToken, pageSize: rowsPerPage, state: state && `RUN_STATE_${state.toUpperCase()}`,
      conversations: list === "conversations", outsideSuites: !query && !labels,
    });
    return [page.runs, page.nextPageToken];
  });
  return { next, table: rows.length > 0 && part(["runs", rows, route], () => el("section", {}, runTable(rows, route))) };
}

/** @type {Record<string, [string, string]>} */
const lists = {
  runs: ["Runs", "No runs yet. Start one with lineval run, and it appears here. A suite's runs are under Suites."],
  conversations: ["Conversations", "No conversations yet. They come from lineval proxy, lineval import, and runs with tools or a chat."],
  suites: ["Suites", "No suites yet. Start one with lineval suite, and it appears here."],
};

/**
 * @param {Route} route
 * @returns {Promise<View>}
 */
export async function listView(route) {
  const list = Object.hasOwn(lists, route.list ?? "") ? route.list ?? "" : "runs";
  const [title, whenEmpty] = lists[list];
  const { table, next } = await loadList(route);
  const filtered = route.q || route.label || route.state || route.page;
  const states = /** @type {[string, string][]} */ (["Running", "Waiting", "Finished", "Failed"].map((state) => [state.toLowerCase(), state]));
  return {
    title,
    parts: [
      part(["list", list, route.q, route.label, route.state], () => el("header", {}, el("h1", { id: "title", tabindex: -1 }, title), el("div", { class: "tools" },
        entryForm("Search", { id: "q", type: "search", value: route.q, placeholder: list === "suites" ? "id or label=value" : "id, label=value, or any text in a run" },
          "Search", (q) => go({ q, page: undefined })),
        list !== "suites" && tabs("State", "state", [[undefined, "All"], ...states], route.state, { page: undefined }),
        route.label && link({ label: undefined, page: undefined }, { id: "label", class: "tab", "aria-label": `Stop filtering by ${route.label}` }, `${route.label} ×`)))),
      table || part(["empty", list, !filtered], () => el("section", { id: "empty" }, el("p", {}, filtered ? "Nothing matches." : whenEmpty))),
      !!(next || route.page) && part(["list pager", next, route.page], () => el("nav", { class: "tools", "aria-label": "Pages" },
        link(!!route.page && { page: undefined }, { id: "earlier", class: "tab" }, "‹ Newest"), link(!!next && { page: next }, { id: "later", class: "tab" }, "Older ›"))),
    ],
  };
}
