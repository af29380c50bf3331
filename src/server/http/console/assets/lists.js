// Lists, and the controls that choose their rows.

import { parameters, remember } from "./address.js";
import { getAll } from "./api.js";
import { h } from "./dom.js";
import { choice } from "./form.js";
import { live } from "./view.js";

const TYPING_MILLIS = 150;

/**
 * A search box, which the / key leads to. Its text is kept in the address.
 * @param {string} label
 * @param {() => void} changed
 */
export function searchBox(label, changed) {
  let timer = 0;
  const input = () => {
    remember({ search: box.value });
    clearTimeout(timer);
    timer = setTimeout(changed, TYPING_MILLIS);
  };
  const box = h("input", { type: "search", placeholder: label, "aria-label": label, "aria-keyshortcuts": "/", input });
  box.value = parameters().get("search") ?? "";
  return box;
}

/**
 * A choice that is kept in the address. The first option is the default.
 * @param {string} label
 * @param {string} key
 * @param {[value: string, text: string][]} options
 * @param {() => void} changed
 */
export function option(label, key, options, changed) {
  const change = () => {
    remember({ [key]: select.selectedIndex ? select.value : null });
    changed();
  };
  const select = choice(options, { "aria-label": label, change });
  const chosen = options.findIndex(([value]) => value === parameters().get(key));
  select.selectedIndex = Math.max(0, chosen);
  return select;
}

/**
 * Searches a list that the API gives whole. Case does not matter.
 * @template Row
 * @param {Row[]} rows
 * @param {string} search
 * @param {(row: Row) => string} text
 */
export function matching(rows, search, text) {
  const sought = search.trim().toLowerCase();
  return rows.filter((row) => text(row).toLowerCase().includes(sought));
}

/**
 * One of the API's lists, with its search box. It loads every page, so that the table sorts all rows.
 * @template Row
 * @param {AbortSignal} left
 * @param {string} route
 * @param {number} limit The rows to ask for at a time.
 * @param {(rows: Row[], search: string) => HTMLElement} table
 * @param {string} field The one that holds the rows.
 */
export function listing(left, route, limit, table, field = route) {
  const search = searchBox(`Search ${field}`, () => list.reload());
  const list = live(left, async (signal) => {
    const sought = search.value.trim();
    return [table(await getAll(route, field, { search: sought, limit }, signal), sought)];
  });
  return { search, ...list };
}

/**
 * The same for a list that the agent gives whole, which is searched here.
 * @template Row
 * @param {AbortSignal} left
 * @param {string} label The search box's.
 * @param {(signal: AbortSignal) => Promise<Row[]>} load
 * @param {(row: Row) => string} text What a search looks in.
 * @param {(rows: Row[], search: string) => HTMLElement} table
 */
export function wholeList(left, label, load, text, table) {
  /** @type {Row[]} */
  let rows = [];
  const draw = () => table(matching(rows, search.value, text), search.value);
  const search = searchBox(label, draw);
  const list = live(left, async (signal) => {
    rows = await load(signal);
    return [draw()];
  });
  return { search, ...list };
}
