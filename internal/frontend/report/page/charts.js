import { count, el, svg } from "./dom.js";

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
 * Draws prompt size by step, against the budgets.
 * @param {{sizes: number[], most?: number[], budget: number}[]} series
 * @param {(step: number) => void} [chosen] Called with the step that is clicked.
 * @returns {{root: SVGElement, mark: (step: number) => void}}
 */
export function sizeChart(series, chosen) {
  const steps = Math.max(1, ...series.map((s) => s.sizes.length));
  const top = series.reduce((most, s) => (s.most ?? s.sizes).reduce((a, b) => Math.max(a, b), Math.max(most, s.budget)), 1);
  const { root, x, y } = frame({ from: 0.5, to: steps + 0.5, label: "step", whole: true }, { from: 0, to: top * 1.1, label: "prompt tokens", whole: true });
  const points = (/** @type {number[]} */ sizes) => sizes.map((size, i) => `${x(i + 1).toFixed(1)},${y(size).toFixed(1)}`);
  series.forEach(({ sizes, most }, i) => {
    root.append(svg("g", { class: colourOf(i) },
      most && svg("polygon", { class: "band", points: [...points(sizes), ...points(most).reverse()].join(" ") }),
      svg("polyline", { class: "line", points: points(sizes).join(" ") }),
      steps <= 40 && sizes.map((size, step) =>
        svg("circle", { class: "dot", cx: x(step + 1), cy: y(size), r: steps > 3 ? 2.2 : 4 }, svg("title", {}, `step ${step + 1}: ${size}`))),
    ));
  });
  for (const budget of new Set(series.map((s) => s.budget).filter(Boolean))) {
    root.append(
      svg("line", { class: "budget", x1: x(0.5), x2: x(steps + 0.5), y1: y(budget), y2: y(budget) }),
      svg("text", { class: "budget-label", x: x(0.5) + 4, y: y(budget) - 5 }, `budget ${count(budget)}`),
    );
  }
  const cursor = svg("line", { class: "cursor", y1: y(0), y2: y(top * 1.1), visibility: "hidden" });
  root.append(cursor);
  if (chosen) {
    root.classList.add("clickable");
    root.addEventListener("click", (event) => {
      const bounds = root.getBoundingClientRect();
      const at = ((event.clientX - bounds.left) / bounds.width) * box.width;
      chosen(Math.round(0.5 + (steps * (at - x(0.5))) / (x(steps + 0.5) - x(0.5))));
    });
  }
  const mark = (/** @type {number} */ step) => {
    cursor.setAttribute("transform", `translate(${x(step)} 0)`);
    cursor.setAttribute("visibility", step <= steps ? "visible" : "hidden");
  };
  return { root, mark };
}
