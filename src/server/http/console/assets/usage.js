// What the pages about usage share: the agents that the figures lack, the prices, and a table of topics, users or clients.

import { link as to } from "./address.js";
import { h } from "./dom.js";
import { count, dollars, several, throughput, UNKNOWN } from "./format.js";
import { option, searchBox } from "./lists.js";
import { link, notice, withBar } from "./parts.js";
import { table } from "./table.js";

/** @import {Column} from "./table.js" */
/** @typedef {"topics" | "users" | "clients"} Kind */

const LISTED_ROWS = 200;
const SHOWN_AGENTS = 5;
const PRICES_KEY = "virga.prices";
/** @type {Record<Kind, string>} */
const KINDS = { topics: "Topic", users: "User", clients: "Client" };

/** Those that the reader has changed on the cost page. */
export const prices = () => Object.fromEntries(new URLSearchParams(localStorage.getItem(PRICES_KEY) ?? ""));

/** @param {Record<string, string>} fresh */
export const keepPrices = (fresh) => localStorage.setItem(PRICES_KEY, String(new URLSearchParams(fresh)));

/** @param {Coverage} coverage */
export function missingNotice({ missing_agents, needs_format, agents }) {
  if (!missing_agents) return null;
  if (needs_format) {
    const advice = "The others cannot be asked at format 1. Once every agent is upgraded, run virga format --raise.";
    return notice("warn", "These figures are of this agent only", advice);
  }
  const missing = agents.filter((agent) => agent.missing).slice(0, SHOWN_AGENTS);
  const reasons = missing.map((agent) => `${agent.address}: ${agent.missing}. `).join("");
  const title = `${several(missing_agents, "agent")} missing from these figures`;
  return notice("bad", title, reasons || "They are lower than the truth.");
}

/** @template Row @param {string} title @param {(row: Row) => number} value @returns {Column<Row>} */
export const traffic = (title, value) => ({
  title,
  numeric: true,
  value,
  cell: (row) => (value(row) ? throughput(value(row)) : UNKNOWN),
});

/** @param {Kind} kind @param {UsageRow} row */
function nameCell(kind, { name, user }) {
  const href = kind === "topics" ? to(["topics", name]) : to(["clients"], { search: name });
  return [link(href, name || "(no id)"), user !== undefined && h("small", {}, user)];
}

/**
 * The table of topics, users or clients, and the controls that choose its rows.
 * @param {(kind: Kind) => Column<UsageRow>[]} columns Those between the name and the dollars.
 * @param {() => void} changed
 */
export function breakdown(columns, changed) {
  const kinds = /** @type {Kind[]} */ (Object.keys(KINDS));
  /** @param {Kind} kind */
  const tableOf = (kind) =>
    table(KINDS[kind], "Nothing was used in this time.", [
      { title: KINDS[kind], value: (it) => it.name, cell: (it) => nameCell(kind, it) },
      ...columns(kind),
      {
        title: "A month",
        numeric: true,
        value: (it) => it.dollars.total,
        cell: (it, most) => withBar(dollars(it.dollars.total), it.dollars.total / most),
      },
    ]);
  const tables = kinds.map(tableOf);
  const by = option(
    "List",
    "by",
    kinds.map((kind) => [kind, `By ${KINDS[kind].toLowerCase()}`]),
    changed,
  );
  const search = searchBox("Search names", changed);
  return {
    controls: [by, search],
    query: () => ({ ...prices(), search: search.value.trim(), limit: LISTED_ROWS }),
    /** @param {Usage} usage */
    show(usage) {
      const kind = kinds[by.selectedIndex];
      const [rows, others] = [usage[kind], usage.unlisted?.[kind]];
      const notes = [
        rows.length === LISTED_ROWS && `The ${count(LISTED_ROWS)} largest are listed; search to find others.`,
        others &&
          others.produced_bytes_per_second + others.fetched_bytes_per_second + others.dollars.total > 0 &&
          `All others come to ${throughput(others.produced_bytes_per_second)} in, ` +
            `${throughput(others.fetched_bytes_per_second)} out and ${dollars(others.dollars.total)} a month.`,
        kind !== "topics" && "Storage is charged to topics only.",
        !usage.total && "You see the topics that you may describe, and your own clients.",
      ].filter(Boolean);
      return [tables[by.selectedIndex](rows, search.value), notes.length > 0 && h("small", {}, notes.join(" "))];
    },
  };
}
