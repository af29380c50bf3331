// The configs of a topic or a group, with a search and a way to change each.

import { patch } from "./api.js";
import { h } from "./dom.js";
import { ask, check, field, textBox } from "./form.js";
import { bytes, duration, UNKNOWN } from "./format.js";
import { matching, searchBox } from "./lists.js";
import { badge, button } from "./parts.js";
import { table } from "./table.js";

/** @param {Config} config */
const isOwn = ({ source }) => source !== "default" && source !== "cluster";

/** A large number of milliseconds or bytes, as people would say it. @param {string} name @param {string | null} value */
function inWords(name, value) {
  const number = Number(value);
  if (!Number.isSafeInteger(number) || number < 1000) return "";
  return name.endsWith(".ms") ? duration(number / 1000) : name.endsWith(".bytes") ? bytes(number) : "";
}

/**
 * Gives a function that puts configs into the editor, and returns it.
 * @param {string} route Takes a PATCH of names and values, where null stands for the default.
 * @param {() => void} changed
 */
export function configsEditor(route, changed) {
  /** @type {Config[]} */
  let configs = [];
  /** @type {import("./table.js").Column<Config>[]} */
  const columns = [
    { title: "Name", value: (it) => it.name },
    {
      title: "Value",
      value: (it) => it.value,
      cell: (it) => [h("code", {}, it.value || UNKNOWN), h("small", {}, inWords(it.name, it.value))],
    },
    { title: "Set by", value: (it) => it.source, cell: (it) => badge(it.source, isOwn(it) ? "accent" : "plain") },
  ];
  const rows = table("Configs", "It has no configs.", columns, {
    actions: (it) => !it.read_only && button("Edit", () => edit(route, it, changed)),
  });
  const draw = () =>
    rows(
      matching(configs, search.value, (it) => it.name),
      search.value,
    );
  const search = searchBox("Search configs", draw);
  const another = button("Set another", () => setAnother(route, changed), "push");
  const element = h("div", { class: "stack" }, h("div", { class: "row" }, search, another), draw());
  return (/** @type {Config[]} */ fresh) => {
    configs = fresh.toSorted((a, b) => Number(isOwn(b)) - Number(isOwn(a)));
    draw();
    return element;
  };
}

/** @param {string} route @param {Config} config @param {() => void} changed */
function edit(route, config, changed) {
  const meaning = h("small", {}, inWords(config.name, config.value));
  const input = () => meaning.replaceChildren(inWords(config.name, value.value));
  const value = textBox({ value: config.value, input });
  const change = () => {
    value.disabled = useDefault.checked;
  };
  const useDefault = h("input", { type: "checkbox", change });
  const content = [field("Value", value, meaning), isOwn(config) && check("Go back to the default", useDefault)];
  ask(`Edit ${config.name}`, content, {
    async Save() {
      await patch(route, { [config.name]: useDefault.checked ? null : value.value.trim() });
      changed();
      return useDefault.checked ? `${config.name} has its default again.` : `Set ${config.name}.`;
    },
  });
}

/** Some configs have no default, and are listed only once they are set. @param {string} route @param {() => void} changed */
function setAnother(route, changed) {
  const [name, value] = [textBox({ required: true }), textBox()];
  ask("Set a config", [field("Name", name, "For one that is not listed until it is set."), field("Value", value)], {
    async Save() {
      await patch(route, { [name.value.trim()]: value.value.trim() });
      changed();
      return `Set ${name.value.trim()}.`;
    },
  });
}
