// Figures with their intervals, one row for each group. It is drawn again at each width, so text stays legible.

import { element, shown } from "./page.js";

const MOST_GROUPS = 25;
const ROW = 22;
const LETTER = 7;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function ticks(low, high, most) {
  const rough = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(low / step);
  const all = Array.from({ length: most + 1 }, (_, i) => Number(((first + i) * step).toPrecision(12)));
  return all.filter((tick) => tick <= high);
}

function drawn(points, name, width) {
  const letters = Math.min(Math.max(...points.map((point) => point.label.length)), Math.floor(width / 3 / LETTER));
  const [left, right, bottom] = [letters * LETTER + 16, width - 24, points.length * ROW];
  const ends = points.flatMap((point) => [point.value, point.low, point.high]).filter(Number.isFinite);
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const margin = Math.max((most - least) / 30, Math.abs(most) * 1e-9) || 1;
  const [low, high] = [least - margin, most + margin];
  const x = (value) => left + ((value - low) / (high - low)) * (right - left);
  const svg = shape("svg", { width, height: bottom + ROW, role: "img", "aria-label": `${name} with intervals` });
  for (const tick of ticks(low, high, Math.max(3, Math.floor((right - left) / 80)))) {
    const text = Math.abs(tick) < 1e9 ? tick.toLocaleString("en", { maximumSignificantDigits: 9 }) : tick.toExponential();
    svg.append(shape("line", { class: "grid", x1: x(tick), x2: x(tick), y2: bottom }));
    svg.append(shape("text", { x: x(tick), y: bottom + 15, "text-anchor": "middle" }, text));
  }
  points.forEach((point, row) => {
    const y = (row + 0.5) * ROW;
    const label = point.label.length > letters ? `${point.label.slice(0, letters - 1)}…` : point.label;
    const title = shape("title", {}, `${point.label}: ${shown(point.value)}`);
    // An interval without an end runs to the edge, and has no cap there.
    const [from, to] = [point.low, point.high].map((end) => (Number.isFinite(end) ? x(end) : null));
    const caps = [from, to].map((end) => (end === null ? "" : `M${end} ${y - 4}v8`)).join("");
    svg.append(
      shape("text", { x: left - 8, y: y + 4, "text-anchor": "end" }, label),
      shape("path", { class: "interval", d: `M${from ?? left} ${y}H${to ?? right}${caps}` }),
      shape("circle", { cx: x(point.value), cy: y, r: 3.5 }, title),
    );
  });
  return svg;
}

/** `name` is a column that has `name_low` and `name_high`, and `keys` are those that label a row. */
export function chart(rows, keys, name) {
  const known = rows.filter((row) => Number.isFinite(row[name]));
  const points = known.slice(0, MOST_GROUPS).map((row) => ({
    label: keys.map((key) => shown(row[key] ?? "(missing)")).join(", ") || "all",
    value: row[name],
    low: row[`${name}_low`],
    high: row[`${name}_high`],
  }));
  if (!points.length) return element("div");
  const plot = element("div");
  let width = 0;
  new ResizeObserver(() => {
    if (plot.clientWidth && plot.clientWidth !== width) {
      width = plot.clientWidth;
      requestAnimationFrame(() => plot.replaceChildren(drawn(points, name, width)));
    }
  }).observe(plot);
  const part = known.length > points.length ? `, for the first ${points.length} of ${rows.length} rows` : "";
  return element("figure", {}, plot, element("figcaption", {}, `${name} with its 95% interval${part}`));
}
