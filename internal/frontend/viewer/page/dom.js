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
 * @param {unknown[]} key
 * @param {() => HTMLElement} build
 * @returns {Part}
 */
export function part(key, build) {
  return { key, build };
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
 * @param {(button: HTMLButtonElement) => void} pressed
 * @param {Attributes} [attributes]
 * @returns {HTMLButtonElement}
 */
export function button(label, pressed, attributes = {}) {
  const element = el("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", () => pressed(element));
  return element;
}

/**
 * A form of one field, which Enter or its button submits.
 * @param {string} label
 * @param {Attributes} field
 * @param {string} action
 * @param {(value: string) => void} submitted
 * @returns {HTMLFormElement}
 */
export function entryForm(label, field, action, submitted) {
  const input = el("input", { autocomplete: "off", ...field });
  const form = el("form", {}, el("label", {}, label, input), el("button", { id: `${field.id}-go` }, action));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submitted(input.value);
  });
  return form;
}

/**
 * A table that a narrow screen shows as a list, each cell under its heading.
 * @param {string} id
 * @param {string[]} headings
 * @param {HTMLTableCellElement[][]} rows
 * @returns {HTMLElement}
 */
export function dataTable(id, headings, rows) {
  for (const cells of rows) cells.forEach((cell, i) => cell.setAttribute("data-label", headings[i]));
  return el("div", { class: "scroll" }, el("table", { id, class: "stacks" },
    el("thead", {}, el("tr", {}, headings.map((heading, i) => el("th", { scope: "col", class: rows[0]?.[i].className }, heading)))),
    el("tbody", {}, rows.map((cells) => el("tr", {}, cells)))));
}

/**
 * @param {([string, Child | Child[]] | Exclude<Child, Node>)[]} pairs Those with no value are left out.
 * @returns {HTMLElement}
 */
export function facts(pairs) {
  return el("dl", {}, pairs.map((pair) => Array.isArray(pair) && [pair[1]].flat().some(Boolean) && el("div", {}, el("dt", {}, pair[0]), el("dd", {}, pair[1]))));
}

/**
 * Fills an element with what is loaded, or with why that failed.
 * @param {HTMLElement} into
 * @param {() => Promise<Child | Child[]>} load
 * @returns {Promise<boolean>} Whether it was loaded.
 */
export async function fillLater(into, load) {
  into.replaceChildren(el("p", { class: "note" }, "Loading…"));
  try {
    const children = await load();
    into.replaceChildren();
    fill(into, {}, [children]);
    return true;
  } catch (error) {
    into.replaceChildren(el("p", { class: "trouble" }, /** @type {Error} */ (error).message));
    return false;
  }
}

/**
 * A disclosure whose content is loaded when it is opened.
 * @param {string} label
 * @param {() => Promise<Child | Child[]>} load
 * @returns {HTMLElement}
 */
export function lazyDetails(label, load) {
  const content = el("div");
  const details = el("details", {}, el("summary", {}, label), content);
  let loaded = false;
  details.addEventListener("toggle", async () => {
    if (details.open && !loaded) loaded = await fillLater(content, load);
  });
  return details;
}
