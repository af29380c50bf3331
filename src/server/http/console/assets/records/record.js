// One record: a line that opens to show all of it, and a page of its own.

import { link as to } from "../address.js";
import { get, path } from "../api.js";
import { fill, h } from "../dom.js";
import { count, several, time } from "../format.js";
import { card, link, notice, trouble } from "../parts.js";
import { glimpse, holds, part } from "./payload.js";

/** @import {Source} from "./source.js" */

const SHOWN_HEADERS = 100;
/** The most that the API gives of a key or a value. */
const WHOLE_BYTES = 4 * 1024 * 1024;

/** @param {string} topic @param {{partition: number, offset: number}} place */
export const recordAddress = (topic, { partition, offset }) =>
  to(["topics", topic, "records"], { record: `${partition}-${offset}` });

export const recordTitles = () =>
  h(
    "div",
    { class: "line titles" },
    ["Partition", "Offset", "Local time", "Key", "Value"].map((title) => h("span", {}, title)),
  );

/** @param {StoredRecord} record @param {Source} source */
export function recordLine(record, { topic, sought, signal }) {
  const { partition, offset, key, value, headers } = record;
  const header =
    !holds(key, sought) &&
    !holds(value, sought) &&
    headers.find((it) => sought?.test(it.name) || holds(it.value, sought));
  const line = h(
    "summary",
    { class: "line" },
    h("span", { class: "quiet", "data-title": "Partition" }, partition),
    h("span", { "data-title": "Offset" }, count(offset)),
    h("span", { class: "quiet" }, time(record.timestamp)),
    glimpse(key, sought, "key"),
    glimpse(value, sought, "value"),
    header && glimpse(header.value, sought, "header", `${header.name}: `),
  );
  const [element, body] = [h("details", {}, line), h("div", { class: "stack padded" })];
  const own = h("p", {}, link(recordAddress(topic, record), "Link to this record"));

  async function open() {
    element.append(body);
    fill(body, parts(topic, record, sought), own);
    if (![key, value, ...headers.map((it) => it.value)].some((it) => it?.clipped)) return;
    try {
      const whole = await fetchWhole(topic, partition, offset, signal);
      fill(body, whole ? parts(topic, whole, sought) : gone(), own);
    } catch (error) {
      if (!signal.aborted) body.prepend(trouble(error));
    }
  }
  element.addEventListener("toggle", open, { once: true });
  return element;
}

/** @param {AbortSignal} signal @param {string} topic @param {string} place As in its address. */
export async function recordPage(signal, topic, place) {
  const [, partition, offset] = /^(\d+)-(\d+)$/.exec(place) ?? [];
  if (!offset) throw new Error("The address of a record names its partition and its offset, as in record=0-17.");
  const record = await fetchWhole(topic, Number(partition), Number(offset), signal);
  const links = h(
    "p",
    { class: "row wide-gaps" },
    link(to(["topics", topic, "records"], { start: "offset", partition, offset }), "Read on from here"),
    link(to(["topics", topic, "records"]), "All records"),
  );
  const when = record && h("span", { class: "quiet" }, time(record.timestamp));
  const body = h("div", { class: "stack padded" }, record ? parts(topic, record, null) : gone(), links);
  return [card([`Partition ${partition}, offset ${count(Number(offset))}`, when ?? null], body)];
}

const gone = () => notice("warn", "There is no record at this offset", "Retention or compaction may have removed it.");

/** @param {string} topic @param {number} partition @param {number} from @param {AbortSignal} signal */
async function fetchWhole(topic, partition, from, signal) {
  const query = { partition, from, limit: 1, clip: WHOLE_BYTES, display: true };
  /** @type {RecordPage} */
  const page = await get(path`topics/${topic}/records`, query, signal);
  return page.records.find((record) => record.offset === from);
}

/** @param {string} topic @param {StoredRecord} record @param {RegExp | null} sought */
function parts(topic, { partition, offset, key, value, headers, omitted_headers = 0 }, sought) {
  const more = Math.max(0, headers.length - SHOWN_HEADERS) + omitted_headers;
  const file = `${topic}-${partition}-${offset}`;
  return [
    part("Key", key, sought, `${file}-key`),
    part("Value", value, sought, `${file}-value`),
    ...headers.slice(0, SHOWN_HEADERS).map((header) => part(`Header ${header.name}`, header.value, sought)),
    more > 0 && h("small", {}, `And ${several(more, "more header")}.`),
  ];
}
