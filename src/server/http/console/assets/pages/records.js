// The record browser of a topic's page.

import { get, path } from "../api.js";
import { fill, h } from "../dom.js";
import { field, numberIn, position, wholeNumber } from "../form.js";
import { count, several } from "../format.js";
import { button, trouble } from "../parts.js";
import { recordLine, recordTitles } from "../record.js";
import { pause } from "../view.js";

const PAGE = 100;
/** More lines than this push out the first. */
const KEPT = 1000;
/** A search downloads what it passes, so it asks before going on for long. */
const CALLS_PER_SEARCH = 50;
const TAIL_PAUSE_MILLIS = 250;

/** @param {AbortSignal} left @param {string} topic @param {number} partitions */
export function recordBrowser(left, topic, partitions) {
  const start = position("Start at", [
    ["newest", "The newest"],
    ["earliest", "The oldest"],
  ]);
  const partition = wholeNumber({ placeholder: "All" });
  const key = h("input", { type: "search", placeholder: "Any", autocomplete: "off", spellcheck: "false" });
  const [committed, tail] = [0, 1].map(() => h("input", { type: "checkbox", change: () => form.requestSubmit() }));
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    reload();
  };
  const form = h(
    "form",
    { class: "row filters", submit },
    start.fields,
    field("Partition", partition),
    field("Key", key),
    h("button", {}, "Show"),
    h("label", { class: "check push" }, committed, "Committed only"),
    h("label", { class: "check" }, tail, "Live tail"),
  );
  const [titles, list, footer] = [recordTitles(), h("div", { class: "card records" }), h("div", { class: "row" })];
  let round = new AbortController();

  function reload() {
    round.abort();
    round = new AbortController();
    const signal = AbortSignal.any([left, round.signal]);
    const { kind, offset, time } = start.read();
    const [isNewest, isTail] = [kind === "newest", tail.checked];
    const filter = { partition: numberIn(partition), key: key.value, read_committed: committed.checked };
    const eachNewest = `-${Math.ceil(PAGE / (filter.partition === undefined ? partitions : 1))}`;
    /** Records are read forwards only, so the newest of one key are found by passing all. @type {import("../api.js").Query} */
    let place = time === undefined ? { from: offset ?? (isNewest && !filter.key ? eachNewest : "earliest") } : { time };
    /** @type {Map<string, {record: StoredRecord, line?: HTMLElement}>} */
    let found = new Map();
    let [scanned, isFollowing] = [0, false];

    /** @param {RecordPage} page */
    function show(page) {
      for (const record of page.records) {
        const id = `${record.partition}:${record.offset}`;
        if (!found.has(id)) found.set(id, { record });
      }
      const all = [...found];
      if (isNewest)
        all.sort(([, { record: a }], [, { record: b }]) => a.timestamp - b.timestamp || a.offset - b.offset);
      found = new Map(all.slice(isNewest || isTail ? -2 * PAGE : -KEPT));
      for (const entry of found.values()) entry.line ??= recordLine(entry.record);
      const lines = [...found.values()].map((entry) => entry.line);
      const noRecords = isNewest && page.scanned ? "No records here. Try the oldest." : "No records here.";
      const nothing = h("p", { class: "empty" }, page.at_end ? noRecords : "None so far.");
      fill(list, found.size ? [titles, ...(isNewest || isTail ? lines.reverse() : lines)] : nothing);
      scanned += page.scanned;
      isFollowing ||= isTail && page.at_end;
      const progress = isFollowing ? "waiting for more" : page.at_end ? "at the end" : `${count(page.remaining)} ahead`;
      fill(
        footer,
        h("small", {}, `${several(found.size, "record")} shown · ${several(scanned, "offset")} passed · ${progress}`),
      );
    }

    async function read() {
      try {
        for (let [calls, wanted] = [1, PAGE]; ; calls++) {
          const query = {
            ...filter,
            ...place,
            limit: isNewest || isTail ? PAGE : wanted,
            wait_ms: isFollowing ? 10000 : 0,
          };
          /** @type {RecordPage} */
          const page = await get(path`topics/${topic}/records`, query, signal);
          show(page);
          // A tail that cannot keep up skips ahead.
          place = isFollowing && !filter.key && page.remaining > KEPT ? { from: eachNewest } : { cursor: page.cursor };
          wanted -= page.records.length;
          if (isFollowing) await pause(TAIL_PAUSE_MILLIS);
          else if (page.at_end) return;
          else if (calls === CALLS_PER_SEARCH || (wanted <= 0 && !isNewest && !isTail)) break;
        }
        const more = button("Read on", () => {
          more.remove();
          read();
        });
        footer.prepend(more);
      } catch (error) {
        if (signal.aborted) return;
        fill(footer);
        if (found.size) footer.append(trouble(error));
        else fill(list, h("div", { class: "padded" }, trouble(error)));
      }
    }
    fill(list, h("p", { class: "empty" }, "Loading…"));
    fill(footer);
    read();
  }

  reload();
  return { element: h("div", { class: "stack" }, form, list, footer), reload };
}
