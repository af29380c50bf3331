// The records tab of a topic's page. Its form writes the address, and what is shown comes from the address alone.

import { parameters, remember } from "../address.js";
import { h } from "../dom.js";
import { check, field, position, wholeNumber } from "../form.js";
import { pager } from "../records/pager.js";
import { recordPage } from "../records/record.js";
import { recordSource } from "../records/source.js";
import { tail } from "../records/tail.js";
import { live } from "../view.js";

/** @param {AbortSignal} left @param {string} topic */
export function recordBrowser(left, topic) {
  const place = parameters().get("record");
  if (place) return live(left, (signal) => recordPage(signal, topic, place), 0);

  const results = h("div", { class: "stack" });
  let round = new AbortController();

  function show() {
    round.abort();
    round = new AbortController();
    const source = recordSource(AbortSignal.any([left, round.signal]), topic, parameters());
    results.replaceChildren(...(source.asked.has("tail") ? tail(source) : pager(source, turn)));
  }

  /** @param {string} cursor @param {string} order */
  function turn(cursor, order) {
    remember({ cursor, order });
    show();
    results.focus({ preventScroll: true });
    results.scrollIntoView({ block: "nearest" });
  }

  const form = filters((values) => {
    remember({ ...values, cursor: null, order: null });
    show();
  });
  results.tabIndex = -1;
  show();
  // A live tail finds a new record by itself, and would lose its lines.
  const reload = () => parameters().has("tail") || show();
  return { element: h("div", { class: "stack" }, form, results), reload };
}

/** @param {(values: Record<string, string | null>) => void} chosen */
function filters(chosen) {
  const asked = parameters();
  const number = (/** @type {string} */ name) => (asked.has(name) ? Number(asked.get(name)) : undefined);
  const ends = /** @type {[string, string][]} */ ([
    ["newest", "The newest"],
    ["earliest", "The oldest"],
  ]);
  const start = position("Start at", ends, {
    kind: asked.get("start"),
    offset: number("offset"),
    time: number("time"),
  });
  const text = (/** @type {string} */ name, /** @type {string} */ placeholder) =>
    h("input", { type: "search", placeholder, value: asked.get(name), autocomplete: "off", spellcheck: "false" });
  const [contains, key] = [text("contains", "In keys, values and headers"), text("key", "Any")];
  const partition = wholeNumber({ placeholder: "All", value: asked.get("partition") });
  const change = () => {
    starts.disabled = boxes.tail.checked;
    form.requestSubmit();
  };
  const box = (/** @type {string} */ name) => h("input", { type: "checkbox", checked: asked.has(name), change });
  const boxes = { case: box("case"), committed: box("committed"), tail: box("tail") };
  const starts = h("fieldset", { disabled: boxes.tail.checked }, start.fields);

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    const { kind, offset, time } = start.read();
    chosen({
      contains: contains.value,
      key: key.value,
      partition: partition.value && String(partition.valueAsNumber),
      start: kind === "newest" ? null : kind,
      offset: offset?.toString() ?? null,
      time: time?.toString() ?? null,
      ...Object.fromEntries(Object.entries(boxes).map(([name, box]) => [name, box.checked ? "yes" : null])),
    });
  }

  const form = h(
    "form",
    { class: "stack record-filters", submit },
    h(
      "div",
      { class: "row filters" },
      field("Search", contains),
      field("Exact key", key),
      field("Partition", partition),
      starts,
      h("button", {}, "Show"),
    ),
    h(
      "div",
      { class: "row wide-gaps" },
      check("Match case", boxes.case),
      check("Committed only", boxes.committed),
      check("Live tail", boxes.tail),
    ),
  );
  return form;
}
