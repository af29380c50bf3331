import { get, path } from "../api.js";
import { badge, heading, link } from "../parts.js";
import { table } from "../table.js";
import { cutShort, live, searchBox } from "../view.js";

const MOST = 1000;
/** @type {Record<string, string>} */
const FORMATS = { AVRO: "Avro", PROTOBUF: "Protobuf", JSON: "JSON Schema" };

/** @param {Schema} schema */
export const formatOf = ({ schemaType = "AVRO" }) => FORMATS[schemaType] ?? schemaType;

/** @type {import("../view.js").Page} */
export function schemas(left) {
  /** @type {(rows: Schema[]) => HTMLElement} */
  const rows = table("Subjects", "No subjects that you may see.", [
    { title: "Subject", value: (it) => it.subject, cell: (it) => link(path`#/schemas/${it.subject}`, it.subject) },
    { title: "Format", value: formatOf, cell: (it) => badge(formatOf(it)) },
    { title: "Latest version", numeric: true, value: (it) => it.version },
    { title: "Schema id", numeric: true, value: (it) => it.id, cell: (it) => it.id },
  ]);
  const search = searchBox("Subjects that begin with", () => list.reload());
  const load = async (/** @type {AbortSignal} */ signal) => {
    // A search that names no context looks in all of them.
    const subjectPrefix = search.value.startsWith(":.") ? search.value : `:*:${search.value}`;
    const found = await get("/schemas", { latestOnly: true, subjectPrefix, limit: MOST }, signal);
    return [rows(found), found.length === MOST && cutShort(MOST)];
  };
  // The answer holds every schema's text, which is too much to ask for again and again.
  const list = live(left, load, 0);
  return [heading("Schemas", "cluster", search), list.element];
}
