// The records that the address asks for, and what reading them had to leave out.

import { get, path } from "../api.js";
import { fill, h } from "../dom.js";
import { several } from "../format.js";
import { link, notice } from "../parts.js";
import { recordAddress } from "./record.js";

/** @import {Query} from "../api.js" */
/** @typedef {ReturnType<typeof recordSource>} Source */

/** The most that the agent decodes. With a lower clip, a line would not show a record as a search saw it. */
const DECODED_BYTES = 256 * 1024;
/** @type {Record<string, string>} */
const OBSTACLES = {
  too_large: "A key or a value is too large to decode, or the record is too large to search to its end.",
  undecodable: "A key or a value does not fit its schema, so only its stored bytes were searched.",
};

/** @param {AbortSignal} signal @param {string} topic @param {URLSearchParams} asked */
export function recordSource(signal, topic, asked) {
  const [contains, key, ignoresCase] = [asked.get("contains"), asked.get("key"), !asked.has("case")];
  const filter = {
    partition: asked.get("partition"),
    key,
    contains,
    ignore_case: ignoresCase,
    read_committed: asked.has("committed"),
    display: true,
    clip: DECODED_BYTES,
  };
  /** @type {Map<string, Unsearched>} */
  const unsearched = new Map();
  const omissions = h("div", { class: "stack" });

  /** @param {Unsearched} it */
  function omission(it) {
    const text = h("span", {}, `${OBSTACLES[it.reason]} `, link(recordAddress(topic, it), "Open one"));
    return notice("warn", `${several(it.records, "record")} could not be searched as displayed`, text);
  }

  /** @param {Query} query @param {AbortSignal} stop */
  async function read(query, stop) {
    /** @type {RecordPage} */
    const page = await get(path`topics/${topic}/records`, { ...filter, ...query }, AbortSignal.any([signal, stop]));
    for (const more of page.unsearched) {
      const known = unsearched.get(more.reason) ?? { ...more, records: 0 };
      unsearched.set(more.reason, { ...known, records: known.records + more.records });
    }
    if (page.unsearched.length) fill(omissions, [...unsearched.values()].map(omission));
    return page;
  }

  const literal = contains?.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const sought = literal ? new RegExp(`(${literal})`, ignoresCase ? "iu" : "u") : null;
  return { signal, topic, asked, sought, isSearch: Boolean(contains || key), read, omissions };
}
