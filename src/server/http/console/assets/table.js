// A sortable table that draws one page of rows at a time, so that thousands are as quick as ten.

import { fill, h } from "./dom.js";
import { count } from "./format.js";

/** @import {Child} from "./dom.js" */
/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => string | number | null} value What it is sorted by, and shows unless it has a `cell`.
 * @property {(row: Row, largest: number) => Child | Child[]} [cell] It is told the largest value of a numeric column.
 * @property {boolean} [numeric]
 */

const PAGE_ROWS = 50;
const NATURAL = new Intl.Collator("en", { numeric: true });

/**
 * Gives a function that puts rows into the table, and returns it. The order and the page outlast new rows.
 * @template Row
 * @param {string} label
 * @param {string} ifEmpty
 * @param {Column<Row>[]} columns
 */
export function table(label, ifEmpty, columns) {
  /** @type {Row[]} */
  let rows = [];
  let [sorted, direction, page] = [-1, 1, 0];
  const classOf = (/** @type {Column<Row>} */ column) => column.numeric && "number";
  const titles = columns.map((column, place) =>
    h(
      "th",
      { scope: "col", class: classOf(column) },
      h("button", { type: "button", click: () => sortBy(place) }, column.title),
    ),
  );
  const body = h("tbody");
  const grid = h(
    "div",
    { class: "scroll" },
    h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, titles)), body),
  );
  const element = h("div", { class: "card" });

  /** @param {number} place */
  function sortBy(place) {
    direction = place === sorted ? -direction : columns[place].numeric ? -1 : 1;
    [sorted, page] = [place, 0];
    for (const title of titles) title.ariaSort = null;
    titles[place].ariaSort = direction > 0 ? "ascending" : "descending";
    draw();
  }

  /** @param {Row} a @param {Row} b */
  function compare(a, b) {
    const { value, numeric } = columns[sorted];
    const [x, y] = [value(a), value(b)];
    return (
      direction * (numeric ? Number(x ?? -1) - Number(y ?? -1) : NATURAL.compare(String(x ?? ""), String(y ?? "")))
    );
  }

  /** @param {string} text @param {number} to @param {number} last */
  function turner(text, to, last) {
    const click = () => {
      page = to;
      draw();
    };
    return h("button", { type: "button", "aria-disabled": String(to < 0 || to > last), click }, text);
  }

  function draw() {
    const last = Math.max(0, Math.ceil(rows.length / PAGE_ROWS) - 1);
    page = Math.max(0, Math.min(page, last));
    const first = page * PAGE_ROWS;
    const shown = (sorted < 0 ? rows : rows.toSorted(compare)).slice(first, first + PAGE_ROWS);
    const largest = columns.map(({ numeric, value }) =>
      numeric ? rows.reduce((most, row) => Math.max(most, Number(value(row))), 0) : 0,
    );
    const cells = (/** @type {Row} */ row) =>
      columns.map((column, place) => {
        const value = column.value(row);
        const content = column.cell?.(row, largest[place]) ?? (typeof value === "string" ? value : count(value));
        return h(
          "td",
          { class: classOf(column), title: typeof content === "string" && content.length > 40 && content },
          content,
        );
      });
    fill(
      body,
      shown.map((row) => h("tr", {}, cells(row))),
    );
    const range = h("small", {}, `${count(first + 1)}–${count(first + shown.length)} of ${count(rows.length)}`);
    const turners = h("div", { class: "row push" }, turner("Previous", page - 1, last), turner("Next", page + 1, last));
    fill(
      element,
      rows.length ? grid : h("p", { class: "empty" }, ifEmpty),
      last > 0 && h("div", { class: "row pager" }, range, turners),
    );
  }

  return (/** @type {Row[]} */ fresh) => {
    rows = fresh;
    draw();
    return element;
  };
}
