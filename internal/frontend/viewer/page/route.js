// All that says what is on screen is in the address, so links, Back and reload keep it.
// A run's page also keeps the filters of the list or suite that led to it.
import { el } from "./dom.js";

/** @import {Attributes, Child} from "./dom.js" */
/** @typedef {Record<string, string | number | undefined>} Changes */

/** The changes that lead from a run back to where it was listed. */
export const leaveRun = { run: undefined, other: undefined, step: undefined, tab: undefined, at: undefined, find: undefined };

/** @type {() => Route} */
export const currentRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/**
 * @param {Changes} changes
 * @param {Route} [from]
 * @returns {string}
 */
export function address(changes, from = currentRoute()) {
  const kept = Object.entries({ ...from, ...changes }).filter(([, value]) => value !== undefined && value !== "");
  return `#${new URLSearchParams(kept.map(([name, value]) => [name, String(value)]))}`;
}

/** @type {(changes: Changes) => void} */
export const go = (changes) => location.assign(address(changes));

/** What each link changes. A link can outlive the address that it was made at. @type {WeakMap<Element, Changes>} */
const linkChanges = new WeakMap();

/**
 * @param {Changes | false} changes False makes a link that leads nowhere, but keeps the focus.
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElement}
 */
export function link(changes, attributes, ...children) {
  if (!changes) return el("a", { ...attributes, role: "link", "aria-disabled": "true", tabindex: -1 }, ...children);
  const element = el("a", { ...attributes, href: address(changes) }, ...children);
  linkChanges.set(element, changes);
  return element;
}

/** Points the links that were kept at the present address. */
export function renewLinks() {
  const from = currentRoute();
  for (const element of document.links) {
    const changes = linkChanges.get(element);
    if (changes) element.setAttribute("href", address(changes, from));
  }
}

/**
 * @param {string} label
 * @param {string} name The route's key.
 * @param {[string | undefined, string][]} choices Each value, with its words.
 * @param {string | undefined} chosen
 * @param {Changes} [also]
 * @returns {HTMLElement}
 */
export function tabs(label, name, choices, chosen, also = {}) {
  return el("nav", { class: "tabs", "aria-label": label }, choices.map(([value, words], i) =>
    link({ ...also, [name]: value }, { id: `${name}-${i}`, class: "tab", "aria-current": value === chosen ? "true" : undefined }, words)));
}
