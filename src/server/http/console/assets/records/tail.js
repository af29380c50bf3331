// The live tail. It keeps its place while the agent is away, and says so, as it does of whatever it skips.

import { link as to } from "../address.js";
import { Refusal } from "../api.js";
import { fill, h } from "../dom.js";
import { count, several, time } from "../format.js";
import { badge, link, notice, trouble } from "../parts.js";
import { pause } from "../view.js";
import { recordLine, recordTitles } from "./record.js";

/** @import {Source} from "./source.js" */

const FIRST_RECORDS = 100;
/** The most that one call brings. A tail that is further behind skips ahead, unless it is a search. */
const RECORDS_PER_CALL = 200;
/** More lines than this push out the oldest. */
const KEPT_LINES = 500;
const PAUSE_MILLIS = 250;
/** A new partition is noticed when a wait ends. */
const WAIT_MILLIS = 5000;
/** A call to an agent that hangs never fails, so it is given up after this long. */
const PATIENCE_MILLIS = WAIT_MILLIS + 10000;
const RETRY_MILLIS = 1000;

/** @param {Source} source */
export function tail(source) {
  const [titles, list] = [recordTitles(), h("div", { class: "card records" }, h("p", { class: "empty" }, "Loading…"))];
  const [status, problem] = [h("div", { class: "row status" }), h("div", { class: "stack" })];
  /** The newest first. @type {HTMLElement[]} */
  let lines = [];
  let [cursor, received, skipped, heardAt] = ["", 0, 0, 0];

  /** @param {number} records */
  function gap(records) {
    const query = { ...Object.fromEntries(source.asked), tail: "", start: "earliest", order: "oldest", cursor };
    const there = link(to(["topics", source.topic, "records"], query), "Read from here");
    return h("p", { class: "gap" }, `${several(records, "record")} skipped. `, there);
  }

  /** @param {RecordPage} page */
  function take(page) {
    const records = cursor ? page.records.toSorted((a, b) => a.timestamp - b.timestamp).reverse() : page.records;
    const fresh = [
      ...records.map((record) => recordLine(record, source)),
      ...(page.skipped ? [gap(page.skipped)] : []),
    ];
    lines = [...fresh, ...lines].slice(0, KEPT_LINES);
    fill(list, lines.length ? [titles, ...lines] : h("p", { class: "empty" }, "Waiting for records."));
    received += cursor ? records.length : 0;
    skipped += page.skipped;
    const behind = cursor ? page.remaining : 0;
    const facts = [
      `${several(received, "new record")}`,
      skipped > 0 && `${count(skipped)} skipped`,
      behind > 0 && `${count(behind)} behind`,
      lines.length === KEPT_LINES && `the newest ${KEPT_LINES} are kept`,
    ];
    const state = behind > 0 ? badge("Catching up", "warn") : badge("Live", "good");
    fill(status, state, h("small", {}, facts.filter(Boolean).join(" · ")));
    [cursor, heardAt] = [page.start_cursor ?? page.cursor, Date.now()];
  }

  /** @param {boolean} waits */
  function query(waits) {
    if (!cursor) return source.isSearch ? { from: "latest" } : { order: "newest", limit: FIRST_RECORDS };
    const max_lag = source.isSearch ? null : RECORDS_PER_CALL;
    return { cursor, limit: RECORDS_PER_CALL, max_lag, new_partitions: true, wait_ms: waits ? WAIT_MILLIS : 0 };
  }

  async function follow() {
    for (let isLive = true; !source.signal.aborted; ) {
      try {
        const page = await source.read(query(isLive), AbortSignal.timeout(PATIENCE_MILLIS));
        take(page);
        fill(problem);
        isLive = true;
        if (page.records.length) await pause(PAUSE_MILLIS);
      } catch (error) {
        if (source.signal.aborted) return;
        isLive = false;
        fill(status, badge("Not live", "bad"));
        if (error instanceof Refusal && error.status >= 400 && error.status < 429) return fill(problem, trouble(error));
        const cause = error instanceof Refusal && error.status ? `The agent says: ${error.message}.` : "No answer.";
        const since = heardAt ? ` It will go on from where it was at ${time(heardAt).slice(11, 19)}.` : "";
        fill(problem, notice("warn", "The tail is reconnecting", cause + since));
        await pause(RETRY_MILLIS);
      }
    }
  }

  follow();
  return [status, problem, source.omissions, list];
}
