// One record: a line, which opens to show all of it.

import { h } from "./dom.js";
import { bytes, count, several, time } from "./format.js";
import { badge, notice } from "./parts.js";

const LINE_CHARS = 200;
const SHOWN_HEADERS = 100;

export const recordTitles = () =>
  h(
    "div",
    { class: "line titles" },
    ["Partition", "Offset", "Local time", "Key", "Value"].map((title) => h("span", {}, title)),
  );

/** @param {StoredRecord} record */
export function recordLine(record) {
  const line = h(
    "summary",
    { class: "line" },
    h("span", { class: "quiet" }, record.partition),
    h("span", {}, count(record.offset)),
    h("span", { class: "quiet" }, time(record.timestamp)),
    glimpse(record.key),
    glimpse(record.value),
  );
  const element = h("details", {}, line);
  element.addEventListener("toggle", () => element.append(whole(record)), { once: true });
  return element;
}

/** @param {Payload | null} payload */
function glimpse(payload) {
  return payload ? h("code", {}, shown(payload).slice(0, LINE_CHARS)) : h("span", { class: "quiet" }, "null");
}

/** @param {StoredRecord} record */
function whole({ key, value, headers }) {
  const more = headers.length - SHOWN_HEADERS;
  return h(
    "div",
    { class: "stack padded" },
    part("Key", key),
    part("Value", value),
    headers.slice(0, SHOWN_HEADERS).map((header) => part(`Header ${header.name}`, header.value)),
    more > 0 && h("small", {}, `And ${several(more, "more header")}.`),
  );
}

/** @param {string} title @param {Payload | null} payload */
function part(title, payload) {
  const facts = [
    payload ? bytes(payload.size) : "null",
    payload?.schema_id !== undefined && `schema ${payload.schema_id}`,
    payload && payload.json === undefined && payload.text === undefined && "hexadecimal",
    payload?.clipped && "only its start",
  ];
  const text = payload && shown(payload, 2);
  return h(
    "div",
    { class: "part" },
    h(
      "h2",
      { class: "row" },
      title,
      facts.map((fact) => fact && badge(fact)),
    ),
    payload?.decode_error && notice("warn", "It does not fit its schema", payload.decode_error),
    text && h("pre", {}, text),
  );
}

/** Text is never reformatted, even if it is JSON: that could hide a repeated key. @param {Payload} payload @param {number} [indent] */
function shown({ json, text, base64 = "" }, indent) {
  if (json !== undefined) return JSON.stringify(json, null, indent);
  const raw = atob(indent ? base64 : base64.slice(0, LINE_CHARS));
  return text ?? Array.from(raw, (byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join(" ");
}
