// Lines over time. Only the lines stretch with the page, so the labels are not part of the drawing.

import { h, svg } from "./dom.js";
import { duration, UNKNOWN } from "./format.js";

/** @typedef {{name: string, points: [age: number, value: number | null][]}} Series Oldest first. */

const TONES = ["accent", "second"];
/** Seconds. The shortest that holds the points is shown. */
const SPANS = [20, 40, 60, 120, 300, 600, 900, 1800, 3600];

/**
 * @param {string} title
 * @param {Series[]} lines
 * @param {(value: number) => string} format
 * @param {number} base Of the unit's prefixes, so that the axis has round numbers.
 */
export function plot(title, lines, format, base = 1000) {
  const points = lines.flatMap((line) => line.points);
  const top = roundUp(Math.max(0, ...points.map(([, value]) => value ?? 0)), base);
  const span = SPANS.find((span) => points.every(([age]) => age <= span)) ?? Math.max(...SPANS);
  const legends = lines.map(({ name, points }, place) => {
    const now = points.at(-1)?.[1];
    return h("span", { class: `legend ${TONES[place]}` }, `${name} `, h("b", {}, now == null ? UNKNOWN : format(now)));
  });
  const drawing = svg(
    "svg",
    { viewBox: "0 0 1000 100", preserveAspectRatio: "none", role: "img", "aria-label": `${title} over time` },
    svg("path", { class: "rules", d: "M0 0H1000M0 50H1000M0 100H1000" }),
    lines.map((line, place) => svg("g", { class: TONES[place] }, runs(line, span, top).flatMap(stroke))),
  );
  const axis = (/** @type {string} */ way, /** @type {string[]} */ labels) =>
    h(
      "div",
      { class: `axis ${way}`, "aria-hidden": "true" },
      labels.map((label) => h("span", {}, label)),
    );
  return h(
    "section",
    { class: "card" },
    h("header", { class: "row" }, h("h2", {}, title), h("div", { class: "row push" }, legends)),
    h(
      "div",
      { class: "plot" },
      axis("up", [top, top / 2, 0].map(format)),
      drawing,
      axis("along", [`${duration(span)} ago`, "now"]),
    ),
  );
}

/** @param {number} most @param {number} base */
function roundUp(most, base) {
  if (most <= 0) return 2;
  const unit = base ** Math.floor(Math.log(most) / Math.log(base));
  const decade = unit * 10 ** Math.floor(Math.log10(most / unit));
  const steps = [2, 3, 4, 6, 8, 10].map((step) => step * decade).filter((step) => step < 1000 * unit);
  return steps.find((step) => step >= most) ?? unit * base;
}

/** The stretches that have values, in the drawing's coordinates. @param {Series} line @param {number} span @param {number} top */
function runs(line, span, top) {
  /** @type {number[][][]} */
  const all = [[]];
  for (const [age, value] of line.points) {
    if (value === null) all.push([]);
    else if (age <= span) all.at(-1)?.push([1000 - (1000 * age) / span, 100 - (100 * value) / top]);
  }
  return all.filter((run) => run.length);
}

/** @param {number[][]} run */
function stroke(run) {
  const line = `M${run.join("L")}h0`;
  return [svg("path", { class: "area", d: `${line}V100H${run[0][0]}Z` }), svg("path", { d: line })];
}
