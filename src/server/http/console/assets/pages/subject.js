import { parameters, remember, link as to } from "../address.js";
import { get, parseExactly, path } from "../api.js";
import { h } from "../dom.js";
import { choice, field } from "../form.js";
import { UNKNOWN } from "../format.js";
import { heading, link, tabs, tiles } from "../parts.js";
import { live } from "../view.js";
import { formatOf } from "./schemas.js";

/** @import {Child} from "../dom.js" */

const SHOWN_LINES = 5000;

/** @type {import("../view.js").Page} */
export function subject(left, name, version = "latest", tab = "schema") {
  const load = async (/** @type {AbortSignal} */ signal) => {
    /** @type {[number[], Schema, {compatibilityLevel?: string}]} */
    const [versions, schema, config] = await Promise.all([
      get(path`/subjects/${name}/versions`, {}, signal),
      get(path`/subjects/${name}/versions/${version}`, {}, signal),
      // Reading it takes a permission of its own.
      get(path`/config/${name}`, { defaultToGlobal: true }, signal).catch(() => ({})),
    ]);
    const level = config.compatibilityLevel?.toLowerCase().replace("_", " ") ?? UNKNOWN;
    const here = (/** @type {string} */ tab) => to(["schemas", name, String(schema.version), tab]);
    const picker = versionPicker("Version", versions, schema.version, (chosen) => {
      location.hash = to(["schemas", name, chosen, tab]);
    });
    return [
      tiles({ Format: formatOf(schema), "Schema id": schema.id, Compatibility: level }),
      tabs("Schema", [
        [here("schema"), "Schema", tab !== "changes"],
        [here("changes"), "Changes", tab === "changes"],
      ]),
      ...(tab === "changes"
        ? changes(left, schema, versions, picker)
        : [h("div", { class: "row" }, picker), ...references(schema), text(schema)]),
    ];
  };
  return [heading(name), live(left, load, 0).element];
}

/** @param {string} label @param {number[]} versions @param {number} chosen @param {(version: string) => void} changed */
function versionPicker(label, versions, chosen, changed) {
  const picker = choice(
    versions.toReversed().map((it) => [String(it), `Version ${it}`]),
    { change: () => changed(picker.value) },
  );
  picker.value = String(chosen);
  return field(label, picker);
}

/** @param {Schema} schema */
function references({ subject, references = [] }) {
  // A reference that names no context is to a subject in this one's.
  const context = /^:\.[^:]*:/.exec(subject)?.[0] ?? "";
  return references.map((it) => {
    const address = to(["schemas", it.subject.startsWith(":.") ? it.subject : context + it.subject, `${it.version}`]);
    return h("p", {}, `${it.name} refers to `, link(address, `${it.subject}, version ${it.version}`));
  });
}

/** @param {Schema} schema */
function text({ schema, schemaType }) {
  return h("pre", { class: "whole" }, schemaType === "PROTOBUF" ? schema.replaceAll("\r\n", "\n") : indented(schema));
}

/** @param {string} text */
function indented(text) {
  try {
    return JSON.stringify(parseExactly(text), null, 2);
  } catch {
    return text;
  }
}

/** @param {AbortSignal} left @param {Schema} schema @param {number[]} versions @param {HTMLElement} picker @returns {Child[]} */
function changes(left, { subject, version }, versions, picker) {
  const others = versions.filter((it) => it !== version);
  if (!others.length) return [h("p", { class: "card empty" }, "It has only this version.")];
  const from = () => Number(parameters().get("from")) || (others.findLast((it) => it < version) ?? others[0]);
  const load = async (/** @type {AbortSignal} */ signal) =>
    diffLines((await get(path`/subjects/${subject}/versions/${version}/diff`, { from: from() }, signal)).diff);
  const diff = live(left, load, 0);
  const older = versionPicker("Compared with", others, from(), (chosen) => {
    remember({ from: chosen });
    diff.reload();
  });
  return [h("div", { class: "row" }, picker, older), diff.element];
}

/** @param {string} diff In the unified format. */
function diffLines(diff) {
  if (!diff) return [h("p", { class: "card empty" }, "The two do not differ.")];
  const lines = diff.trimEnd().split("\n");
  const line = (/** @type {string} */ text) =>
    h(text[0] === "+" ? "ins" : text[0] === "-" ? "del" : text[0] === "@" ? "small" : "span", {}, text);
  return [
    h("pre", { class: "whole diff" }, lines.slice(0, SHOWN_LINES).map(line)),
    lines.length > SHOWN_LINES &&
      h("small", {}, "This is only the start. The command virga schema diff prints it all."),
  ];
}
