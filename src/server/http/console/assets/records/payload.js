// A key, a value or a header's value, as it is displayed.

import { h } from "../dom.js";
import { bytes } from "../format.js";
import { badge, button, notice } from "../parts.js";

/** @import {Child} from "../dom.js" */

const LINE_CHARS = 300;
/** How much of a line comes before a match that would otherwise lie beyond its end. */
const LEAD_CHARS = 20;
const MARKS = 200;
/** More than this in hexadecimal would stall the page, and help nobody. */
const HEXADECIMAL_BYTES = 256 * 1024;
/** A string, an empty array or object, or a mark of punctuation. */
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\[\]|\{\}|[[{,:\]}]/g;

const raw = (/** @type {string} */ base64) => Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));

/** Text is never reformatted, even if it is JSON: that could hide a repeated key. @param {Payload} payload @param {number} most Bytes in hexadecimal. */
function displayed({ display, text, base64 = "" }, most) {
  const digits = (/** @type {number} */ byte) => byte.toString(16).padStart(2, "0");
  return display ?? text ?? Array.from(raw(base64.slice(0, 4 * Math.ceil(most / 3))), digits).join(" ");
}

/** Works on the text, since parsing it would turn 19.90 into 19.9, and reorder keys that are numbers. @param {string} json */
function indented(json) {
  let depth = 0;
  const line = () => `\n${"  ".repeat(depth)}`;
  return json.replace(JSON_TOKEN, (token) => {
    if (token.length > 1) return token;
    if (token === ":") return ": ";
    if (token === ",") return `,${line()}`;
    const opens = "[{".includes(token);
    depth += opens ? 1 : -1;
    return opens ? token + line() : line() + token;
  });
}

/** @param {string} text @param {RegExp | null} sought It has one group, around all of it. @returns {Child[]} */
function marked(text, sought) {
  const pieces = sought ? text.split(sought) : [text];
  const rest = pieces.splice(2 * MARKS).join("");
  return [...pieces.map((piece, place) => (place % 2 ? h("mark", {}, piece) : piece)), rest];
}

/** @param {Payload | null} payload @param {RegExp | null} sought */
export const holds = (payload, sought) => Boolean(payload && sought?.test(displayed(payload, LINE_CHARS)));

/** Its start, or the part around a match. @param {Payload | null} payload @param {RegExp | null} sought @param {string} kind */
export function glimpse(payload, sought, kind, prefix = "") {
  if (!payload) return h("span", { class: `quiet ${kind}` }, prefix, "null");
  const text = prefix + displayed(payload, LINE_CHARS);
  const place = sought ? text.search(sought) : 0;
  const start = place > 2 * LEAD_CHARS ? place - LEAD_CHARS : 0;
  return h("code", { class: kind }, start > 0 && "…", marked(text.slice(start, start + LINE_CHARS), sought));
}

/** @param {string} label @param {string} file @param {() => BlobPart} content */
function download(label, file, content) {
  return button(label, () => {
    const href = URL.createObjectURL(new Blob([content()], { type: "application/octet-stream" }));
    h("a", { href, download: file }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  });
}

/**
 * All of it, under a title.
 * @param {string} title
 * @param {Payload | null} payload
 * @param {RegExp | null} sought
 * @param {string} [file] The name under which it can be downloaded, without an ending.
 */
export function part(title, payload, sought, file) {
  if (!payload) return h("h2", { class: "row" }, title, badge("null"));
  const { size, display, text, base64 = "", clipped, schema_id, decode_error } = payload;
  const isHexadecimal = display === undefined && text === undefined;
  const facts = [
    bytes(size),
    schema_id !== undefined && `schema ${schema_id}`,
    isHexadecimal && "hexadecimal",
    (clipped || (isHexadecimal && size > HEXADECIMAL_BYTES)) && "only its start",
  ].map((fact) => fact && badge(fact));
  const downloads =
    file !== undefined &&
    !clipped &&
    size > 0 &&
    h(
      "div",
      { class: "row push" },
      display !== undefined && download("Download JSON", `${file}.json`, () => display),
      download("Download", `${file}.${text === undefined || display ? "bin" : "txt"}`, () => text ?? raw(base64)),
    );
  const whole = display === undefined ? displayed(payload, HEXADECIMAL_BYTES) : indented(display);
  return h(
    "div",
    { class: "part" },
    h("div", { class: "row" }, h("h2", { class: "row" }, title, facts), downloads),
    decode_error && notice("warn", "It is not decoded", decode_error),
    whole && h("pre", { tabindex: 0 }, marked(whole, sought)),
  );
}
