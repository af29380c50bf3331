import { get, parseExactly, path } from "../api.js";
import { h } from "../dom.js";
import { UNKNOWN } from "../format.js";
import { heading, link, tiles } from "../parts.js";
import { live } from "../view.js";
import { formatOf } from "./schemas.js";

/** @type {import("../view.js").Page} */
export function subject(left, name, version = "latest") {
  const load = async (/** @type {AbortSignal} */ signal) => {
    /** @type {[number[], Schema, {compatibilityLevel?: string}]} */
    const [versions, schema, config] = await Promise.all([
      get(path`/subjects/${name}/versions`, {}, signal),
      get(path`/subjects/${name}/versions/${version}`, {}, signal),
      // Reading it takes a permission of its own.
      get(path`/config/${name}`, { defaultToGlobal: true }, signal).catch(() => ({})),
    ]);
    const tabs = versions
      .toReversed()
      .map((it) =>
        h(
          "a",
          { href: path`#/schemas/${name}/${it}`, "aria-current": it === schema.version && "page" },
          `Version ${it}`,
        ),
      );
    // A reference that names no context is to a subject in this one's.
    const context = /^:\.[^:]*:/.exec(name)?.[0] ?? "";
    const inContext = (/** @type {string} */ other) => (other.startsWith(":.") ? other : context + other);
    const references = (schema.references ?? []).map((it) =>
      h(
        "p",
        {},
        `${it.name} refers to `,
        link(path`#/schemas/${inContext(it.subject)}/${it.version}`, `${it.subject}, version ${it.version}`),
      ),
    );
    const level = config.compatibilityLevel?.toLowerCase().replace("_", " ") ?? UNKNOWN;
    return [
      tiles({ Format: formatOf(schema), "Schema id": schema.id, Compatibility: level }),
      h("nav", { class: "tabs", "aria-label": "Versions" }, tabs),
      ...references,
      h("pre", { class: "whole" }, schema.schemaType === "PROTOBUF" ? schema.schema : indented(schema.schema)),
    ];
  };
  return [heading(name, "cluster"), live(left, load, 0).element];
}

/** @param {string} text */
function indented(text) {
  try {
    return JSON.stringify(parseExactly(text), null, 2);
  } catch {
    return text;
  }
}
