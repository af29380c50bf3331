// A sortable table that draws one page of rows at a time, so that thousands are as quick as ten.

import { parameters, remember } from "./address.js";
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
/**
 * @template Row
 * @typedef {object} Options
 * @property {string} [sort] The title of the column that it is sorted by until the reader chooses another.
 * @property {(row: Row) => Child | Child[]} [actions] Buttons for the end of each row.
 */

const PAGE_ROWS = 50;
/** Only longer cells wrap. Otherwise one long cell would squeeze the other columns down to a letter a line. */
const SHORT_CHARS = 24;
const NATURAL = new Intl.Collator("en", { numeric: true });

/** @param {string} title */
const slug = (title) => title.toLowerCase().replace(/[^a-z0-9]+/g, "-");

/**
 * Gives a function that puts rows into the table, and returns it. Its second argument is the search that chose them.
 * The order and the page outlast new rows, and are in the address as `LABEL.sort` and `LABEL.page`.
 * @template Row
 * @param {string} label
 * @param {string} ifEmpty
 * @param {Column<Row>[]} columns
 * @param {Options<Row>} options
 */
export function table(label, ifEmpty, columns, { sort, actions } = {}) {
  const [sortKey, pageKey] = [`${slug(label)}.sort`, `${slug(label)}.page`];
  const firstOrder = (/** @type {Column<Row> | undefined} */ column) =>
    column ? `${column.numeric ? "-" : ""}${slug(column.title)}` : "";
  /** A column's slug, after a minus if the largest come first. */
  let order = parameters().get(sortKey) ?? firstOrder(columns.find((it) => it.title === sort));
  let page = Math.trunc(Number(parameters().get(pageKey)) || 1) - 1;
  /** @type {Row[]} */
  let rows = [];
  /** @type {number[]} */
  let largest = [];
  /** @type {string | undefined} */
  let search;

  const sortedColumn = () => columns.find((it) => slug(it.title) === order.replace(/^-/, ""));
  const titles = columns.map((column) =>
    h(
      "th",
      { scope: "col", class: column.numeric && "number" },
      h("button", { type: "button", click: () => sortBy(column) }, column.title),
    ),
  );
  const head = h("thead", {}, h("tr", {}, titles, actions && h("th", { scope: "col", "aria-label": "Actions" })));
  const body = h("tbody");
  const grid = h("div", { class: "scroll" }, h("table", { "aria-label": label }, head, body));
  const element = h("div", { class: "card" });

  /** A dialog is gone after a reload, so its tables stay out of the address. @param {Record<string, string | null>} values */
  const keep = (values) => element.closest("main") && remember(values);

  /** @param {Column<Row>} column */
  function sortBy(column) {
    const reversed = order.startsWith("-") ? order.slice(1) : `-${order}`;
    order = column === sortedColumn() ? reversed : firstOrder(column);
    keep({ [sortKey]: order });
    rows = inOrder(rows);
    turnTo(0);
  }

  /** @param {Row[]} unsorted */
  function inOrder(unsorted) {
    const [column, direction] = [sortedColumn(), order.startsWith("-") ? -1 : 1];
    if (!column) return unsorted;
    const keyed = unsorted.map((row) => ({ row, key: column.value(row) }));
    if (column.numeric) keyed.sort((a, b) => direction * (Number(a.key ?? -1) - Number(b.key ?? -1)));
    else keyed.sort((a, b) => direction * NATURAL.compare(String(a.key ?? ""), String(b.key ?? "")));
    return keyed.map((it) => it.row);
  }

  /** @param {number} to */
  function turnTo(to) {
    page = to;
    draw();
    keep({ [pageKey]: page ? String(page + 1) : null });
  }

  /** @param {Row} row */
  function line(row) {
    const cells = columns.map((column, place) => {
      const value = column.value(row);
      const content = column.cell?.(row, largest[place]) ?? (typeof value === "string" ? value : count(value));
      const cell = h("td", { class: column.numeric && "number", "data-title": column.title }, content);
      cell.classList.toggle("long", !column.numeric && (cell.textContent ?? "").length > SHORT_CHARS);
      cell.classList.toggle("numbered", place === 0 && typeof value === "number");
      return cell;
    });
    return h("tr", {}, cells, actions && h("td", { class: "actions" }, actions(row)));
  }

  function draw() {
    const last = Math.max(0, Math.ceil(rows.length / PAGE_ROWS) - 1);
    // Before its rows have come, a table must not forget the page that the address asks for.
    if (rows.length) page = Math.max(0, Math.min(page, last));
    const first = page * PAGE_ROWS;
    const shown = rows.slice(first, first + PAGE_ROWS);
    const direction = order.startsWith("-") ? "descending" : "ascending";
    for (const [place, title] of titles.entries()) {
      title.ariaSort = columns[place] === sortedColumn() ? direction : null;
    }
    fill(body, shown.map(line));
    const turner = (/** @type {string} */ text, /** @type {number} */ to) =>
      h("button", { type: "button", "aria-disabled": String(to < 0 || to > last), click: () => turnTo(to) }, text);
    const range = h("small", {}, `${count(first + 1)}–${count(first + shown.length)} of ${count(rows.length)}`);
    const turners = h("div", { class: "row push" }, turner("Previous", page - 1), turner("Next", page + 1));
    fill(
      element,
      rows.length ? grid : h("p", { class: "empty" }, search ? `Nothing matches “${search}”.` : ifEmpty),
      last > 0 && h("div", { class: "row pager" }, range, turners),
    );
  }

  return (/** @type {Row[]} */ fresh, sought = "") => {
    const isNewSearch = search !== undefined && search !== sought.trim();
    [rows, search] = [inOrder(fresh), sought.trim()];
    largest = columns.map(({ numeric, value }) =>
      numeric ? rows.reduce((most, row) => Math.max(most, Number(value(row))), 0) : 0,
    );
    if (isNewSearch) turnTo(0);
    else draw();
    return element;
  };
}
