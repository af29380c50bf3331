// Parts of a page that load themselves, and keep themselves fresh until the page is left.

import { get, Refusal } from "./api.js";
import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { trouble } from "./parts.js";

/** @import {Child} from "./dom.js" */
/** @typedef {(signal: AbortSignal, ...names: string[]) => Child[]} Page The names are the rest of its address. */

const REFRESH_MILLIS = 3000;
const TYPING_MILLIS = 150;

/** @param {number} millis @returns {Promise<void>} */
export const pause = (millis) => new Promise((resolve) => setTimeout(resolve, millis));

/**
 * Shows what `load` gives. While loading fails, the error is shown above the last content.
 * @param {AbortSignal} left
 * @param {(signal: AbortSignal) => Promise<Child[]>} load
 * @param {number} period Milliseconds, or zero to load only on demand.
 */
export function live(left, load, period = REFRESH_MILLIS) {
  const content = h("div", { class: "stack" }, h("p", { class: "empty" }, "Loading…"));
  const problem = h("div", { class: "stack" });
  let [round, hasLoaded] = [new AbortController(), false];
  const isUndisturbing = () =>
    !document.hidden && !(getSelection()?.type === "Range" && getSelection()?.containsNode(content, true));

  async function reload() {
    round.abort();
    round = new AbortController();
    const signal = AbortSignal.any([left, round.signal]);
    while (!signal.aborted) {
      try {
        fill(content, await load(signal));
        fill(problem);
        hasLoaded = true;
      } catch (error) {
        if (signal.aborted) return;
        // Asking again would only fill the audit log, or prompt for the password once more.
        const isFinal = error instanceof Refusal && error.status >= 400 && error.status < 429;
        if (isFinal || !hasLoaded) fill(content);
        const report = trouble(error);
        if (!report.isEqualNode(problem.firstChild)) fill(problem, report);
        if (isFinal) return;
      }
      if (!period) return;
      do await pause(period);
      while (!signal.aborted && !isUndisturbing());
    }
  }
  reload();
  return { element: h("div", { class: "stack" }, problem, content), reload };
}

/** A search box, which the / key leads to. @param {string} label @param {() => void} changed */
export function searchBox(label, changed) {
  let timer = 0;
  const input = () => {
    clearTimeout(timer);
    timer = setTimeout(changed, TYPING_MILLIS);
  };
  return h("input", { type: "search", placeholder: label, "aria-label": label, "aria-keyshortcuts": "/", input });
}

/** @param {number} shown */
export const cutShort = (shown) => h("small", {}, `Only the first ${count(shown)} are listed. Search to find others.`);

/**
 * One of the API's lists, with its search box.
 * @template Row
 * @param {AbortSignal} left
 * @param {string} name
 * @param {number} limit
 * @param {(rows: Row[]) => HTMLElement} table
 */
export function listing(left, name, limit, table) {
  const search = searchBox(`Search ${name}`, () => list.reload());
  const list = live(left, async (signal) => {
    const answer = await get(name, { search: search.value.trim(), limit }, signal);
    return [table(answer[name]), answer.next !== null && cutShort(limit)];
  });
  return { search, element: list.element };
}
