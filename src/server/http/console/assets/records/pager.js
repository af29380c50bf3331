// One page of records in the order of time, which a search fills as it goes.

import { fill, h } from "../dom.js";
import { count, several } from "../format.js";
import { button, trouble } from "../parts.js";
import { recordLine, recordTitles } from "./record.js";

/** @import {Query} from "../api.js" */
/** @import {Source} from "./source.js" */

const PAGE = 100;
/** A page of large records ends early. */
const PAGE_BYTES = 8 * 1024 * 1024;
/** A search downloads what it passes, so it asks before going on for more than about a minute. */
const CALLS_UNASKED = 120;

/** Where the page begins, and in which order it is read. @param {URLSearchParams} asked @returns {Query} */
function beginning(asked) {
  const start = asked.get("start") ?? "newest";
  if (asked.has("cursor")) return { cursor: asked.get("cursor"), order: asked.get("order") ?? "oldest" };
  if (start === "time") return { time: asked.get("time"), order: "oldest" };
  return { from: start === "offset" ? asked.get("offset") : null, order: start === "newest" ? "newest" : "oldest" };
}

/** @param {Source} source @param {(cursor: string, order: string) => void} turn Shows the page that begins there. */
export function pager(source, turn) {
  const { order, ...first } = beginning(source.asked);
  const isNewestOnTop = (source.asked.get("start") ?? "newest") === "newest";
  const [titles, list] = [recordTitles(), h("div", { class: "card records" }, h("p", { class: "empty" }, "Loading…"))];
  const [summary, bar] = [h("small"), h("progress", { "aria-label": "Searched" })];
  const [status, problem, turners] = ["row status", "stack", "row"].map((kind) => h("div", { class: kind }));
  const [stop, goOn] = [button("Stop", () => reading.abort()), button("Go on", read)];
  /** @type {HTMLElement[]} */
  const lines = [];
  /** The first answer and the last. @type {RecordPage[]} */
  let answers = [];
  let [reading, scanned, skipped, size] = [new AbortController(), 0, 0, 0];
  const isComplete = () => answers[1]?.at_end || lines.length >= PAGE || size >= PAGE_BYTES;

  /** @param {RecordPage} page */
  function take(page) {
    answers = [answers[0] ?? page, page];
    scanned += page.scanned;
    skipped += page.skipped;
    for (const record of page.records) {
      lines.push(recordLine(record, source));
      size += (record.key?.size ?? 0) + (record.value?.size ?? 0);
    }
    const none = source.isSearch ? "No record matches." : "No records here.";
    const inOrder = (order === "newest") === isNewestOnTop ? lines : lines.toReversed();
    fill(list, lines.length ? [titles, ...inOrder] : h("p", { class: "empty" }, page.at_end ? none : "None so far."));
    [bar.max, bar.value] = [Math.max(1, scanned + page.remaining), scanned];
  }

  /** @param {boolean} isReading */
  function showStatus(isReading) {
    const last = answers[1];
    const facts = last && [
      `${several(lines.length, "record")} ${source.isSearch ? "found" : "shown"}`,
      source.isSearch && `${count(scanned)} of ${count(scanned + last.remaining)} searched`,
      !source.isSearch && last.remaining > 0 && `${count(last.remaining)} ${order === "newest" ? "older" : "newer"}`,
      skipped > 0 && `${count(skipped)} deleted before they could be read`,
      !isReading && !isComplete() && "stopped",
    ];
    fill(summary, (facts ?? []).filter(Boolean).join(" · "));
    const action = isReading ? source.isSearch && stop : !isComplete() && goOn;
    fill(status, source.isSearch && !isComplete() && bar, summary, action);
  }

  function showTurners() {
    const [start, end] = answers;
    const turner = (/** @type {string} */ text, /** @type {string} */ towards) => {
      const cursor = towards === order ? isComplete() && !end.at_end && end.cursor : start.behind && start.start_cursor;
      const element = button(text, () => cursor && turn(cursor, towards));
      element.ariaDisabled = String(!cursor);
      return element;
    };
    const both = [turner("Newer", "oldest"), turner("Older", "newest")];
    fill(turners, isNewestOnTop ? both : both.reverse());
  }

  async function read() {
    reading = new AbortController();
    fill(problem);
    try {
      for (let calls = 0; calls < CALLS_UNASKED && !isComplete(); calls++) {
        showStatus(true);
        const place = answers[1] ? { cursor: answers[1].cursor } : first;
        take(await source.read({ ...place, order, limit: PAGE - lines.length }, reading.signal));
      }
    } catch (error) {
      if (source.signal.aborted) return;
      if (!reading.signal.aborted) fill(problem, trouble(error));
      if (!answers.length) fill(list, h("p", { class: "empty" }, "Nothing has been read."));
    }
    showStatus(false);
    if (answers.length) showTurners();
  }

  read();
  return [status, problem, source.omissions, list, turners];
}
