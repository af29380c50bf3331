// Builds elements. Strings only ever become text nodes, and the page's policy forbids parsing any as markup.

/** @typedef {Node | string | number | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => void)>} Attributes */

/** Control characters, and those that reorder the text around them. */
const UNSEEN = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu;
const FOCUSABLE = "a, button, summary";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes A function listens for the event of its name.
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** @type {(tag: string, attributes: Attributes, ...children: (Child | Child[])[]) => Element} */
export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @param {(Child | Child[])[]} children */
function nodes(children) {
  const escaped = (/** @type {string} */ char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return children
    .flat()
    .filter((child) => child !== false && child != null)
    .map((child) => (child instanceof Node ? child : new Text(String(child).replace(UNSEEN, escaped))));
}

/**
 * Replaces an element's content. Children that it already has stay put, and the keyboard's focus keeps its place.
 * @param {Element} element
 * @param {(Child | Child[])[]} children
 */
export function fill(element, ...children) {
  const [fresh, focused] = [nodes(children), document.activeElement];
  const sought = focused && element.contains(focused) ? identity(focused) : null;
  const twins = () => [...element.querySelectorAll(FOCUSABLE)].filter((it) => identity(it) === sought);
  const rank = focused && sought !== null ? Math.max(0, twins().indexOf(focused)) : 0;
  const kept = new Set(fresh);
  for (const child of [...element.childNodes]) if (!kept.has(child)) child.remove();
  for (const [place, node] of fresh.entries()) {
    if (element.childNodes[place] !== node) element.insertBefore(node, element.childNodes[place] ?? null);
  }
  if (sought !== null && focused !== document.activeElement) {
    const twin = twins()[rank];
    if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
  }
}

/** Every row of a table has the same buttons, so a row's first cell tells them apart. @param {Element} control */
function identity(control) {
  const row = control.closest("tbody > tr")?.firstElementChild?.textContent;
  return JSON.stringify([row, control.getAttribute("href") ?? control.textContent]);
}

/** One of the elements of index.html. @param {string} selector */
export const fixture = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
