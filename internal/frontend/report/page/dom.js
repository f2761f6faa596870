// Elements are only ever built here, from text nodes, so no text can become markup.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, string | number | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 * @returns {E}
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) {
    if (child || child === 0) element.append(typeof child === "number" ? String(child) : child);
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[T]}
 */
export function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 * @returns {SVGElement}
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {string} title
 * @param {string} note
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElement}
 */
export function card(title, note, ...children) {
  return el("section", {}, el("h2", {}, title), note && el("p", { class: "note" }, note), ...children);
}

/**
 * @param {string} label
 * @param {string[]} options
 * @param {(index: number) => void} chosen
 * @returns {HTMLElement}
 */
export function chooser(label, options, chosen) {
  const select = el("select", { "aria-label": label }, options.map((option) => el("option", {}, option)));
  select.addEventListener("change", () => chosen(select.selectedIndex));
  return el("label", {}, label, select);
}

/**
 * @param {string} label
 * @param {() => void} pressed
 * @returns {HTMLButtonElement}
 */
export function button(label, pressed) {
  const element = el("button", { type: "button" }, label);
  element.addEventListener("click", pressed);
  return element;
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });

/**
 * @param {number} n
 * @returns {string}
 */
export function count(n) {
  return (Math.abs(n) < 1e6 ? plain : compact).format(n);
}
