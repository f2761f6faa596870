import { el } from "./dom.js";

/** @import {Step} from "./data.js" */

const tierNames = ["not shown", "raw", "low", "medium", "high", "folded"];

/**
 * Draws a column for each step's prompt and a row for each item, coloured by tier.
 * @param {Step[]} steps
 * @param {(step: number) => void} chosen
 * @returns {{root: HTMLElement, mark: (step: number) => void}}
 */
export function tierMap(steps, chosen) {
  const columns = steps.filter((step) => step.tiers);
  if (columns.length === 0) return { root: el("p", { class: "empty" }, "No prompt had any history."), mark: () => {} };
  // Each step has an output and a feedback slot, and a run with no feedback needs only the first.
  const stride = steps.some((step) => step.feedback) ? 1 : 2;
  const items = Math.ceil((columns.at(-1)?.tiers?.length ?? 0) / stride);
  const canvas = el("canvas", { width: columns.length, height: Math.min(items, 600), role: "img", "aria-label": "Each item's tier by step" });
  const slotAt = (/** @type {number} */ row) => Math.floor((row * items) / canvas.height) * stride;
  paint(canvas, (column, row) => Number(columns[column].tiers?.[slotAt(row)] ?? 0));

  const cellAt = (/** @type {MouseEvent} */ event) => {
    const bounds = canvas.getBoundingClientRect();
    const within = (/** @type {number} */ share, /** @type {number} */ size) => Math.max(0, Math.min(size - 1, Math.floor(share * size)));
    return {
      step: columns[within((event.clientX - bounds.left) / bounds.width, columns.length)],
      slot: slotAt(within((event.clientY - bounds.top) / bounds.height, canvas.height)),
    };
  };
  canvas.addEventListener("click", (event) => chosen(cellAt(event).step.number));
  canvas.addEventListener("mousemove", (event) => {
    const { step, slot } = cellAt(event);
    const item = `${slot % 2 ? "feedback" : "output"} of step ${Math.floor(slot / 2) + 1}`;
    canvas.title = `Prompt ${step.number}, ${item}: ${tierNames[Number(step.tiers?.[slot] ?? 0)]}`;
  });

  const cursor = el("div", { class: "column" });
  const mark = (/** @type {number} */ number) => {
    const index = columns.findIndex((step) => step.number === number);
    cursor.hidden = index < 0;
    cursor.style.left = `${(100 * index) / columns.length}%`;
    cursor.style.width = `${100 / columns.length}%`;
  };
  const last = columns.at(-1)?.number ?? 1;
  const root = el("div", {},
    el("div", { class: "map" },
      el("div", { class: "rows" }, el("span", {}, 1), el("span", { class: "upright" }, "item from step"), el("span", {}, last - 1)),
      el("div", { class: "cells" }, canvas, cursor),
      el("div", { class: "columns" }, el("span", {}, columns[0].number), el("span", {}, "prompt of step"), el("span", {}, last)),
    ),
    el("p", { class: "legend" }, tierNames.slice(1).map((name) => el("span", {}, el("i", { class: `swatch tier-${name}` }), name))),
  );
  return { root, mark };
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {(column: number, row: number) => number} tierAt
 * @returns {void}
 */
function paint(canvas, tierAt) {
  const style = getComputedStyle(document.documentElement);
  const colours = tierNames.map((name, tier) => (tier ? style.getPropertyValue(`--${name}`) : ""));
  const pen = canvas.getContext("2d");
  for (let column = 0; pen && column < canvas.width; column++) {
    for (let row = 0; row < canvas.height; row++) {
      const colour = colours[tierAt(column, row)];
      if (!colour) continue;
      pen.fillStyle = colour;
      pen.fillRect(column, row, 1, 1);
    }
  }
}
