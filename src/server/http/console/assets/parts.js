// Small pieces that many pages share.

import { Refusal } from "./api.js";
import { fill, fixture, h } from "./dom.js";

/** @import {Child} from "./dom.js" */
/** @typedef {"accent" | "good" | "warn" | "bad" | "plain"} Tone */

/** @type {Record<number, string>} */
const TROUBLES = { 0: "The agent does not answer", 401: "Not logged in", 403: "Permission denied", 404: "Not found" };
const TOAST_MILLIS = 6000;
let toastTimer = 0;

/** @type {(text: string, tone?: Tone) => HTMLElement} */
export const badge = (text, tone = "plain") => h("span", { class: `badge ${tone}` }, text);

/** @type {(href: string, text: string) => HTMLElement} */
export const link = (href, text) => h("a", { href, title: text }, text);

/** @type {(title: string, ...actions: Child[]) => HTMLElement} */
export const heading = (title, ...actions) =>
  h("header", { class: "row" }, h("h1", {}, title), h("div", { class: "row push" }, actions));

/** @type {(title: string, ...actions: Child[]) => HTMLElement} */
export const subheading = (title, ...actions) =>
  h("header", { class: "row" }, h("h2", {}, title), h("div", { class: "row push" }, actions));

/** @type {(title: Child | Child[], ...content: Child[]) => HTMLElement} */
export const card = (title, ...content) =>
  h("section", { class: "card" }, h("header", {}, h("h2", { class: "row" }, title)), content);

/** @type {(text: string, click: () => void, kind?: string) => HTMLElement} */
export const button = (text, click, kind) => h("button", { type: "button", class: kind, click }, text);

/** @type {(tone: Tone, title: string, text: Child) => HTMLElement} */
export const notice = (tone, title, text) => h("p", { class: `notice ${tone}` }, h("strong", {}, title), text);

/** @param {string} label @param {[href: string, title: string, isCurrent: boolean][]} each */
export const tabs = (label, each) =>
  h(
    "nav",
    { class: "tabs", "aria-label": label },
    each.map(([href, title, isCurrent]) => h("a", { href, "aria-current": isCurrent && "page" }, title)),
  );

/** @param {Record<string, Child>} figures */
export function tiles(figures) {
  const each = Object.entries(figures).map(([name, figure]) =>
    h("div", { class: "card padded" }, h("dt", {}, name), h("dd", {}, figure)),
  );
  return h("dl", { class: "tiles" }, each);
}

/** A figure with a bar for its share of the largest. @param {string} text @param {number} share */
export function withBar(text, share) {
  const bar = h("span", { class: "bar" });
  bar.style.setProperty("--share", `${100 * (share || 0)}%`);
  return h("span", {}, text, bar);
}

/** @param {unknown} error */
export function trouble(error) {
  const title = (error instanceof Refusal && TROUBLES[error.status]) || "That did not work";
  const message = error instanceof Error ? error.message : String(error);
  const element = notice("bad", title, message.charAt(0).toUpperCase() + message.slice(1));
  element.role = "alert";
  return element;
}

/** @param {string} message */
export function toast(message) {
  fill(fixture("#toast"), message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(fixture("#toast")), TOAST_MILLIS);
}
