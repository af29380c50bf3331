// Calls the agent that served the page. docs/http.md describes the answers, and types.d.ts names them.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

export const ROOT = new URL("..", location.origin + location.pathname);

export class Refusal extends Error {
  /** @param {number} status Zero if there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** A path whose substitutions are percent-encoded. @param {TemplateStringsArray} parts @param {(string | number)[]} names */
export const path = (parts, ...names) => String.raw({ raw: parts }, ...names.map(encodeURIComponent));

/**
 * @param {string} route Under /virga/v1, unless it begins with a slash.
 * @param {Query} query Empty values are left out.
 * @param {AbortSignal} [signal]
 */
export const get = (route, query = {}, signal) => call(route, encode(query), { signal });

/**
 * Every row of one of the API's lists, however many pages it takes.
 * @param {string} route
 * @param {string} field The one that holds a page's rows.
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export async function getAll(route, field, query, signal) {
  const pages = [await get(route, query, signal)];
  while (pages.at(-1).next != null) pages.push(await get(route, { ...query, after: pages.at(-1).next }, signal));
  return pages.flatMap((page) => page[field]);
}

/** @param {string} method @returns {(route: string, body: object) => Promise<any>} */
const sender = (method) => (route, body) =>
  call(route, "", { method, body: JSON.stringify(body), headers: { "content-type": "application/json" } });

export const post = sender("POST");
export const put = sender("PUT");
export const patch = sender("PATCH");

/** @param {string} route @param {Query} query */
export const remove = (route, query = {}) => call(route, encode(query), { method: "DELETE" });

/** @param {Query} query */
function encode(query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
}

/** @param {string} route @param {URLSearchParams | string} query @param {RequestInit} request @returns {Promise<any>} */
async function call(route, query, request) {
  if (route.split("/").some((name) => name === "." || name === "..")) {
    throw new Error("A browser cannot ask for the names . and .. in a path.");
  }
  const url = new URL(route.startsWith("/") ? `.${route}` : `virga/v1/${route}`, ROOT);
  url.search = String(query);
  const [response, text] = await fetch(url, { ...request, cache: "no-store" })
    .then((response) => Promise.all([response, response.text()]))
    .catch(() => {
      request.signal?.throwIfAborted();
      throw new Refusal(0, request.method ? "The change may have been made." : "It may be stopped, or out of reach.");
    });
  const isJson = response.headers.get("content-type")?.includes("json");
  const body = isJson && text ? parseExactly(text) : null;
  if (!response.ok) throw new Refusal(response.status, body?.message ?? `The answer was ${response.status}.`);
  return body;
}

/** Keeps the digits of integers that a double would round, for JSON.stringify to give back. @param {string} text */
export function parseExactly(text) {
  const raw = /** @type {{rawJSON?: (digits: string) => object}} */ (JSON).rawJSON;
  if (!raw || !/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, /** @type {{source?: string}} */ { source = "" } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? raw(source) : value,
  );
}
