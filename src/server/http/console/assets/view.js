// Parts of a page that load themselves, and keep themselves fresh until the page is left.

import { Refusal } from "./api.js";
import { fill, h } from "./dom.js";
import { time } from "./format.js";
import { notice, trouble } from "./parts.js";

/** @import {Child} from "./dom.js" */
/** @typedef {(signal: AbortSignal, ...names: string[]) => Child[]} Page The names are the rest of its address. */

const REFRESH_MILLIS = 3000;
/** What is slow to load is asked for less often: the pause is at least this many times as long as the loading. */
const REST_FACTOR = 4;
/** A request to an agent that hangs never fails, so only its age can tell that the page is out of date. */
const OVERDUE_MILLIS = 10000;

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
  let [round, loadedAt] = [new AbortController(), 0];
  const warn = () => {
    const age = loadedAt ? `What is shown here is from ${time(loadedAt).slice(0, 19)}.` : "It is still being asked.";
    fill(problem, notice("warn", "The agent is slow to answer", age));
  };
  const isUndisturbing = () =>
    !document.hidden && !(getSelection()?.type === "Range" && getSelection()?.containsNode(content, true));

  async function reload() {
    round.abort();
    round = new AbortController();
    const signal = AbortSignal.any([left, round.signal]);
    while (!signal.aborted) {
      let rest = period;
      const overdue = setTimeout(warn, OVERDUE_MILLIS);
      try {
        const began = performance.now();
        fill(content, await load(signal));
        fill(problem);
        rest = Math.max(period, REST_FACTOR * (performance.now() - began));
        loadedAt = Date.now();
      } catch (error) {
        if (signal.aborted) return;
        // Asking again would only fill the audit log, or prompt for the password once more.
        const isFinal = error instanceof Refusal && error.status >= 400 && error.status < 429;
        if (isFinal || !loadedAt) fill(content);
        const report = trouble(error);
        if (!report.isEqualNode(problem.firstChild)) fill(problem, report);
        if (isFinal) return;
      } finally {
        clearTimeout(overdue);
      }
      if (!period) return;
      do await pause(rest);
      while (!signal.aborted && !isUndisturbing());
    }
  }
  reload();
  return { element: h("div", { class: "stack" }, problem, content), reload };
}
