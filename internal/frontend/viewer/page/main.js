// Draws the view that the address names, and keeps it current.
import { compareView } from "./compare.js";
import { el, entryForm, part } from "./dom.js";
import { pageData } from "./file.js";
import { listView } from "./lists.js";
import { currentRoute, renewLinks } from "./route.js";
import { runView } from "./run.js";
import { ApiError, rememberToken } from "./server.js";
import { suiteView } from "./suite.js";

const main = /** @type {HTMLElement} */ (document.getElementById("page"));
const statusLine = /** @type {HTMLElement} */ (document.getElementById("status"));

/** The elements on screen, by their parts' keys. @type {Map<string, HTMLElement>} */
let drawn = new Map();
/** The route on screen, which is unset until there is one. @type {Route | undefined} */
let drawnRoute;
/** Set while the address has changed and its view isn't drawn, with where the reader last was at that address. @type {{focus?: string, scroll?: number} | undefined} */
let arriving;
let latestRefresh = 0;
let nextRefresh = 0;

/**
 * @param {Route} route
 * @returns {Promise<View>}
 */
function loadView(route) {
  const { file } = pageData;
  const suite = route.suite ?? file?.suite?.suite.id;
  const run = route.run ?? (file && !suite ? file.runs[0].id : undefined);
  if (run) return route.other ? compareView([run, route.other], route) : runView(run, { ...route, suite });
  return suite ? suiteView(suite, route) : listView(route);
}

/**
 * @param {Route} route
 * @returns {Part}
 */
function masthead(route) {
  const here = route.suite ? "suites" : route.list ?? "runs";
  return part(["masthead", here], () => el("nav", { class: "masthead", "aria-label": "Lists" }, el("span", { class: "brand" }, "lineval"),
    !pageData.file && ["Runs", "Conversations", "Suites"].map((name) =>
      el("a", { id: `list-${name.toLowerCase()}`, href: `#list=${name.toLowerCase()}`, "aria-current": name.toLowerCase() === here ? "true" : undefined }, name))));
}

/**
 * @param {Error} error
 * @returns {View}
 */
function errorView(error) {
  const needsToken = error instanceof ApiError && error.code === "unauthenticated";
  const title = needsToken ? "This server needs its token" : "This can't be shown";
  const refused = needsToken && !!sessionStorage.getItem("token");
  return {
    title,
    parts: [part(["error", error.message], () => el("section", { id: "error", role: "alert" }, el("h1", { id: "title", tabindex: -1 }, title),
      (refused || !needsToken) && el("p", { class: "trouble" }, error.message),
      needsToken ? entryForm("Token", { id: "token", type: "password", required: "" }, "Open", (token) => {
        rememberToken(token);
        arrive();
      }) : el("a", { href: "#" }, "Back to the start")))],
  };
}

/**
 * Swaps only the parts that have changed, and keeps the focus and what is being typed.
 * @param {View["parts"]} parts
 */
function drawParts(parts) {
  const focused = document.activeElement;
  const before = drawn;
  drawn = new Map(parts.filter((p) => !!p).map(({ key, build }) => {
    const name = JSON.stringify(key);
    return [name, before.get(name) ?? build()];
  }));
  const wanted = new Set(/** @type {Iterable<Element>} */ (drawn.values()));
  for (const child of [...main.children]) if (!wanted.has(child)) child.remove();
  [...wanted].forEach((element, i) => main.children[i] === element || main.insertBefore(element, main.children[i] ?? null));
  const successor = focused && !focused.isConnected && document.getElementById(focused.id);
  if (!successor) return;
  if (!arriving && focused instanceof HTMLInputElement && successor instanceof HTMLInputElement && focused.value !== focused.defaultValue) successor.value = focused.value;
  focusOn(successor);
}

/** @param {HTMLElement | null} element */
function focusOn(element) {
  if (element && element.tabIndex < 0) element.tabIndex = -1;
  element?.focus({ preventScroll: true });
}

/**
 * Brings the reader to where they were at this address, or else to what it names.
 * @param {View} view
 * @param {Route} route
 */
function settle(view, route) {
  const changed = (/** @type {string[]} */ ...names) => names.some((name) => route[name] !== drawnRoute?.[name]);
  const found = drawnRoute && route.find && changed("find") && !changed("run", "step");
  const target = document.getElementById(found ? "found" : view.target ?? "");
  const lostFocus = document.activeElement === document.body;
  // On a wide screen the toolbar stays in view, so what is scrolled to must clear it.
  const toolbar = document.getElementById("toolbar");
  const sticks = toolbar && getComputedStyle(toolbar).position === "sticky";
  const clearance = 12 + (sticks ? toolbar.offsetHeight : 0);
  document.documentElement.style.scrollPaddingTop = `${clearance}px`;
  for (const pane of document.querySelectorAll(".pane")) {
    const match = pane.querySelector("mark");
    if (match instanceof HTMLElement && !pane.scrollTop) pane.scrollTop = match.offsetTop - pane.clientHeight / 3;
  }
  if (arriving?.scroll !== undefined) {
    focusOn(document.getElementById(arriving.focus ?? "") ?? target);
    scrollTo(0, arriving.scroll);
  } else if (!sticks && toolbar?.contains(document.activeElement) && route.tab && !found) {
    toolbar.scrollIntoView();
  } else if (target && (!drawnRoute || !changed("scorer"))) {
    const { top } = target.getBoundingClientRect();
    if (top < clearance - 2 || top > innerHeight / 2) target.scrollIntoView();
    if (lostFocus || document.activeElement?.closest("nav[aria-label=Pages]")) focusOn(target);
  } else if (changed("run", "other", "suite", "list", "page")) {
    scrollTo(0, 0);
    if (lostFocus && drawnRoute) focusOn(document.getElementById("title"));
  }
}

async function refresh() {
  const [mine, began, route] = [++latestRefresh, Date.now(), currentRoute()];
  clearTimeout(nextRefresh);
  main.ariaBusy = String(!!arriving);
  const outcome = await loadView(route).catch((/** @type {Error} */ error) => error);
  if (mine !== latestRefresh) return;
  const lost = outcome instanceof ApiError && outcome.code === "unavailable";
  const notice = lost ? "The server can't be reached, so this page may be out of date. Trying again…" : "";
  if (statusLine.textContent !== notice) statusLine.textContent = notice;
  if (!lost) {
    const view = outcome instanceof Error ? errorView(outcome) : outcome;
    document.title = `${view.title} · lineval`;
    const atEnd = scrollY > 0 && scrollY + innerHeight > document.documentElement.scrollHeight - 4;
    drawParts([masthead(route), ...view.parts]);
    if (view.grows && atEnd && !arriving) scrollTo(0, document.documentElement.scrollHeight);
    main.querySelector(".current")?.classList.remove("current");
    document.getElementById(view.target ?? "")?.classList.add("current");
    if (arriving) {
      renewLinks();
      settle(view, route);
    }
    [arriving, drawnRoute, main.ariaBusy] = [undefined, route, "false"];
  }
  // Polling holds no connection open, and a view that is slow to load is asked for less often.
  if (!pageData.file && !document.hidden) nextRefresh = setTimeout(refresh, lost ? 1000 : Math.max(1000, 4 * (Date.now() - began)));
}

function arrive() {
  arriving = history.state ?? {};
  void refresh();
}

function rememberPlace() {
  // Once the address has changed, the old page's place must not be stored under it.
  if (arriving || JSON.stringify(currentRoute()) !== JSON.stringify(drawnRoute)) return;
  const place = { focus: document.activeElement?.closest("main [id]")?.id, scroll: scrollY };
  if (place.focus !== history.state?.focus || place.scroll !== history.state?.scroll) history.replaceState(place, "");
}

history.scrollRestoration = "manual";
addEventListener("hashchange", arrive);
addEventListener("loaded", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
for (const kind of ["click", "submit", "keyup", "scrollend"]) document.addEventListener(kind, rememberPlace, true);
arrive();
