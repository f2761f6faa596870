import { el, svg } from "./dom.js";
import { count } from "./format.js";

const box = { width: 540, height: 270, left: 64, right: 18, top: 12, bottom: 42 };

/** @typedef {{from: number, to: number, label: string, whole?: boolean}} Axis */

/**
 * @param {number} index
 * @returns {string} The class that colours a variant.
 */
export function colourOf(index) {
  return `series-${index % 8}`;
}

/**
 * @param {Axis} axis
 * @returns {number[]} Round values along it.
 */
function ticks({ from, to, whole }) {
  const rough = Math.max((to - from) / 5, whole ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * ([1, 2, 5].find((factor) => factor * power >= rough * 0.999) ?? 10);
  const values = [];
  for (let i = Math.ceil(from / gap); i * gap <= to + gap / 1000 && values.length < 12; i++) values.push(i * gap || 0);
  return values;
}

/**
 * Draws a chart's axes, and returns its scales.
 * @param {Axis} across
 * @param {Axis} up
 * @returns {{root: SVGElement, x: (value: number) => number, y: (value: number) => number}}
 */
export function frame(across, up) {
  const [width, height] = [box.width - box.left - box.right, box.height - box.top - box.bottom];
  const x = (/** @type {number} */ value) => box.left + (width * (value - across.from)) / (across.to - across.from);
  const y = (/** @type {number} */ value) => box.top + (height * (up.to - value)) / (up.to - up.from);
  const root = svg("svg", { class: "chart", viewBox: `0 0 ${box.width} ${box.height}`, role: "img", "aria-label": `${up.label} against ${across.label}` });
  for (const value of ticks(up)) {
    root.append(
      svg("line", { class: "grid", x1: box.left, x2: box.left + width, y1: y(value), y2: y(value) }),
      svg("text", { x: box.left - 7, y: y(value) + 4, "text-anchor": "end" }, count(value)),
    );
  }
  for (const value of ticks(across)) {
    root.append(svg("text", { x: x(value), y: box.top + height + 17, "text-anchor": "middle" }, count(value)));
  }
  root.append(
    svg("text", { x: box.left + width / 2, y: box.height - 5, "text-anchor": "middle" }, across.label),
    svg("text", { transform: `translate(11 ${box.top + height / 2}) rotate(-90)`, "text-anchor": "middle" }, up.label),
  );
  return { root, x, y };
}

/**
 * @param {string[]} names
 * @returns {HTMLElement}
 */
export function legend(names) {
  return el("p", { class: "legend" }, names.map((name, i) => el("span", {}, el("i", { class: `swatch ${colourOf(i)}` }), name)));
}

/**
 * Draws prompt size by step, against the budgets. A line is the mean of a series'
 * runs, and its band spans them. A long run's steps share points, which the band then spans too.
 * @param {{runs: number[][], budget?: number}[]} series
 * @param {{step: number, choose: (step: number) => void}} [cursor]
 * @returns {SVGElement}
 */
export function sizeChart(series, cursor) {
  const steps = Math.max(1, ...series.flatMap((s) => s.runs.map((sizes) => sizes.length)));
  const stride = Math.ceil(steps / 500);
  const lines = series.map(({ runs }) => {
    const points = [];
    for (let first = 0; first < steps; first += stride) {
      const sizes = runs.flatMap((run) => run.slice(first, first + stride));
      if (sizes.length) points.push({ step: first + 1, least: Math.min(...sizes), most: Math.max(...sizes), mean: sizes.reduce((a, b) => a + b) / sizes.length });
    }
    return points;
  });
  const top = 1.1 * Math.max(1, ...series.map((s) => s.budget ?? 0), ...lines.flat().map((point) => point.most));
  const { root, x, y } = frame({ from: 0.5, to: steps + 0.5, label: "step", whole: true }, { from: 0, to: top, label: "prompt tokens", whole: true });
  lines.forEach((points, i) => {
    const path = (/** @type {"least" | "most" | "mean"} */ edge) => points.map((point) => `${x(point.step).toFixed(1)},${y(point[edge]).toFixed(1)}`);
    root.append(svg("g", { class: colourOf(i) },
      svg("polygon", { class: "band", points: [...path("least"), ...path("most").reverse()].join(" ") }),
      svg("polyline", { class: "line", points: path("mean").join(" ") }),
      steps <= 40 && points.map((point) => svg("circle", { class: "dot", cx: x(point.step), cy: y(point.mean), r: steps > 3 ? 2.2 : 4 })),
    ));
  });
  for (const budget of new Set(series.flatMap((s) => s.budget || []))) {
    root.append(
      svg("line", { class: "budget", x1: x(0.5), x2: x(steps + 0.5), y1: y(budget), y2: y(budget) }),
      svg("text", { class: "budget-label", x: x(0.5) + 4, y: y(budget) - 5 }, `budget ${count(budget)}`),
    );
  }
  if (cursor) {
    const at = x(Math.min(cursor.step, steps));
    root.append(svg("line", { class: "cursor", x1: at, x2: at, y1: y(0), y2: y(top) }));
    root.classList.add("clickable");
    root.addEventListener("click", (event) => {
      const bounds = root.getBoundingClientRect();
      const across = ((event.clientX - bounds.left) / bounds.width) * box.width;
      cursor.choose(Math.max(1, Math.min(steps, Math.ceil((steps * (across - x(0.5))) / (x(steps + 0.5) - x(0.5))))));
    });
  }
  return root;
}
