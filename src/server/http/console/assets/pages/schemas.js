import { link as to } from "../address.js";
import { get } from "../api.js";
import { wholeList } from "../lists.js";
import { badge, heading, link } from "../parts.js";
import { table } from "../table.js";

const PAGE = 10000;
/** @type {Record<string, string>} */
const FORMATS = { AVRO: "Avro", PROTOBUF: "Protobuf", JSON: "JSON Schema" };

/** @param {Schema} schema */
export const formatOf = ({ schemaType = "AVRO" }) => FORMATS[schemaType] ?? schemaType;

/** @type {import("../view.js").Page} */
export function schemas(left) {
  /** @type {(rows: Schema[]) => HTMLElement} */
  const rows = table("Subjects", "There are no subjects, or none that you may see.", [
    { title: "Subject", value: (it) => it.subject, cell: (it) => link(to(["schemas", it.subject]), it.subject) },
    { title: "Format", value: formatOf, cell: (it) => badge(formatOf(it)) },
    { title: "Latest version", numeric: true, value: (it) => it.version },
    { title: "Schema id", numeric: true, value: (it) => it.id, cell: (it) => it.id },
  ]);
  const list = wholeList(left, "Search subjects", latestVersions, (it) => it.subject, rows);
  return [heading("Schemas", list.search), list.element];
}

/** The latest version of every subject, without its text. @param {AbortSignal} signal */
async function latestVersions(signal) {
  /** @type {Schema[][]} */
  const pages = [];
  do {
    const query = { latestOnly: true, brief: true, offset: PAGE * pages.length, limit: PAGE };
    pages.push(await get("/schemas", query, signal));
  } while (pages.at(-1)?.length === PAGE);
  return pages.flat();
}
