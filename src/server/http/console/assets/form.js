// Labelled fields, and the dialog in which a change is asked for.

import { fill, h } from "./dom.js";
import { time as localTime } from "./format.js";
import { button, toast, trouble } from "./parts.js";

/** @import {Attributes, Child} from "./dom.js" */

/** A field whose control is disabled is hidden. @type {(label: string, control: HTMLElement, hint?: Child) => HTMLElement} */
export const field = (label, control, hint) =>
  h("label", { class: "field" }, h("span", {}, label), control, typeof hint === "string" ? h("small", {}, hint) : hint);

/** @param {Attributes} attributes */
export const wholeNumber = (attributes) => h("input", { type: "number", min: 0, ...attributes });

/** For a name or a value, which a browser should neither complete nor correct. @param {Attributes} attributes */
export const textBox = (attributes = {}) =>
  h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/** @param {string} label @param {HTMLInputElement} box */
export const check = (label, box) => h("label", { class: "check" }, box, label);

/** @param {[value: string, text: string][]} options @param {Attributes} attributes */
export const choice = (options, attributes = {}) =>
  h(
    "select",
    attributes,
    options.map(([value, text]) => h("option", { value }, text)),
  );

/** @param {HTMLInputElement} input */
export const numberIn = (input) => (input.value === "" || input.disabled ? undefined : input.valueAsNumber);

/** Lines of `name=value`. @param {HTMLTextAreaElement} area @returns {[string, string][]} */
export function pairsIn(area) {
  const lines = area.value.split("\n").filter((line) => line.trim());
  return lines.map((line) => {
    const split = line.indexOf("=");
    if (split < 1) throw new Error(`Write “${line}” as name=value.`);
    return [line.slice(0, split).trim(), line.slice(split + 1).trim()];
  });
}

/**
 * A choice of where in a partition to be, with the offset or the time that two of its options ask for.
 * @param {string} label
 * @param {[value: string, text: string][]} ends
 * @param {{kind?: string | null, offset?: number, time?: number}} chosen What it holds at first.
 */
export function position(label, ends, chosen = {}) {
  const offset = wholeNumber({ required: true, value: chosen.offset });
  const local = chosen.time === undefined ? undefined : localTime(chosen.time).slice(0, 19);
  const time = h("input", { type: "datetime-local", step: 1, required: true, value: local });
  const change = () => {
    [offset.disabled, time.disabled] = [kind.value !== "offset", kind.value !== "time"];
  };
  const kind = choice([...ends, ["offset", "An offset"], ["time", "A time"]], { change });
  kind.value = chosen.kind ?? kind.value;
  change();
  return {
    fields: [field(label, kind), field("Offset", offset), field("Local time", time)],
    read: () => ({
      kind: kind.value,
      offset: numberIn(offset),
      time: time.disabled ? undefined : Date.parse(time.value),
    }),
  };
}

/**
 * Opens a dialog. An action that fails shows why, and one that gives a message closes the dialog with it.
 * @param {string} title
 * @param {Child[]} content
 * @param {Record<string, () => Promise<string | undefined>>} actions By their buttons. Enter takes the first, and the last stands out.
 * @param {"primary" | "danger"} kind How the last button looks.
 */
export function ask(title, content, actions, kind = "primary") {
  const [problem, names] = [h("div", { class: "stack" }), Object.keys(actions)];
  const buttons = names.map((name) => h("button", { value: name, class: name === names.at(-1) && kind }, name));
  let isBusy = false;

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    if (isBusy) return;
    const pressed = buttons.find((it) => it === /** @type {SubmitEvent} */ (event).submitter) ?? buttons[0];
    [isBusy, pressed.ariaDisabled] = [true, "true"];
    fill(problem);
    try {
      const message = await actions[pressed.value]();
      if (message) {
        dialog.close();
        toast(message);
      }
    } catch (error) {
      // Closing the dialog does not take back its request, so the reader must still hear that it failed.
      if (dialog.open) fill(problem, trouble(error));
      else toast(`${title}: ${error instanceof Error ? error.message : error}`);
    }
    [isBusy, pressed.ariaDisabled] = [false, null];
  }

  const footer = h(
    "div",
    { class: "row push" },
    button("Cancel", () => dialog.close()),
    buttons,
  );
  const form = h("form", { class: "stack", submit }, h("h2", {}, title), content, problem, footer);
  const dialog = h("dialog", { "aria-label": title, close: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * Asks before something is destroyed.
 * @param {string} title
 * @param {Child | Child[]} consequence A sentence or two, or the dialog's content.
 * @param {string} verb The button's text.
 * @param {() => Promise<string>} action Gives the message that says what was done.
 */
export function confirm(title, consequence, verb, action) {
  ask(title, Array.isArray(consequence) ? consequence : [h("p", {}, consequence)], { [verb]: action }, "danger");
}
