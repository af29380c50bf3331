import { get, patch } from "../api.js";
import { h } from "../dom.js";
import { ask, choice, confirm, field, textBox, wholeNumber } from "../form.js";
import { count, throughput, UNKNOWN } from "../format.js";
import { wholeList } from "../lists.js";
import { button, heading } from "../parts.js";
import { table } from "../table.js";

/** @type {Record<string, string>} */
const ENTITY_TYPES = { user: "user", "client-id": "client id", ip: "address" };
const RATES = [
  { name: "producer_byte_rate", title: "Writing", unit: "Bytes a second", show: throughput, isOfAddress: false },
  { name: "consumer_byte_rate", title: "Reading", unit: "Bytes a second", show: throughput, isOfAddress: false },
  {
    name: "connection_creation_rate",
    title: "Connecting",
    unit: "Connections a second",
    show: (/** @type {number} */ rate) => `${count(rate)}/s`,
    isOfAddress: true,
  },
];

/** Such as "user ann, each client id". @param {Pick<Quota, "entity">} quota */
function whose({ entity }) {
  const named = Object.entries(ENTITY_TYPES).filter(([type]) => type in entity);
  return named.map(([type, noun]) => (entity[type] === null ? `each ${noun}` : `${noun} ${entity[type]}`)).join(", ");
}

/** A rate as a number, even one of more digits than a double holds. @param {Quota} quota @param {string} name */
const rateOf = ({ rates }, name) => (name in rates ? Number(JSON.stringify(rates[name])) : null);

/** @type {import("../view.js").Page} */
export function quotas(left) {
  /** @type {import("../table.js").Column<Quota>[]} */
  const columns = [
    { title: "For", value: whose },
    ...RATES.map(({ name, title, show }) => ({
      title,
      numeric: true,
      value: (/** @type {Quota} */ it) => rateOf(it, name),
      cell: (/** @type {Quota} */ it) => (name in it.rates ? show(Number(rateOf(it, name))) : UNKNOWN),
    })),
  ];
  const rows = table("Quotas", "There are no quotas.", columns, {
    actions: (it) => [button("Edit", () => edit(it, list.reload)), button("Remove", () => remove(it, list.reload))],
  });
  const load = async (/** @type {AbortSignal} */ signal) => (await get("quotas", {}, signal)).quotas;
  const list = wholeList(left, "Search quotas", load, whose, rows);
  const add = button("Add quota", () => edit(undefined, list.reload), "primary");
  return [
    heading("Quotas", list.search, add),
    list.element,
    h("small", {}, "A quota holds per agent. One for each user or client id applies to those without their own."),
  ];
}

/** @param {Quota | undefined} present @param {() => void} done */
function edit(present, done) {
  const names = Object.entries(ENTITY_TYPES).map(([type, noun]) => {
    const input = textBox({ placeholder: `Each ${noun}` });
    return { type, input, element: field(`Which ${noun}`, input) };
  });
  const rates = RATES.map((rate) => {
    const meaning = h("small");
    const explain = () => meaning.replaceChildren(input.value ? rate.show(input.valueAsNumber) : "");
    const value = present && rateOf(present, rate.name);
    const input = wholeNumber({ min: 1, value, placeholder: "No limit", input: explain });
    explain();
    return { ...rate, input, element: field(`${rate.title}, in ${rate.unit.toLowerCase()}`, input, meaning) };
  });
  const kind = choice(
    [
      ["user", "A user"],
      ["client-id", "A client id"],
      ["user client-id", "A user with a client id"],
      ["ip", "An address"],
    ],
    { change: showFields },
  );

  function showFields() {
    const types = present ? Object.keys(present.entity) : kind.value.split(" ");
    for (const { type, input } of names) input.disabled = !types.includes(type);
    for (const { isOfAddress, input } of rates) input.disabled = isOfAddress !== types.includes("ip");
  }

  showFields();
  const row = (/** @type {{element: HTMLElement}[]} */ fields) =>
    h(
      "div",
      { class: "fields" },
      fields.map((it) => it.element),
    );
  const content = present ? [row(rates)] : [field("For", kind), row(names), row(rates)];
  ask(present ? `Edit the quota of ${whose(present)}` : "Add a quota", content, {
    async Save() {
      const chosen = names.filter(({ input }) => !input.disabled);
      const entity =
        present?.entity ?? Object.fromEntries(chosen.map((it) => [it.type, it.input.value.trim() || null]));
      // An empty field removes a rate only where the reader saw that rate.
      const given = rates.filter(({ input }) => !input.disabled && (present || input.value));
      if (!given.length) throw new Error("Give at least one rate.");
      const changes = given.map(({ name, input }) => [name, input.value ? input.valueAsNumber : null]);
      await patch("quotas", { entity, rates: Object.fromEntries(changes) });
      done();
      return `Set the quota of ${whose({ entity })}.`;
    },
  });
}

/** @param {Quota} quota @param {() => void} done */
function remove(quota, done) {
  const consequence = "Its clients get the next quota that applies to them, if there is one.";
  confirm(`Remove the quota of ${whose(quota)}`, consequence, "Remove", async () => {
    const rates = Object.fromEntries(Object.keys(quota.rates).map((name) => [name, null]));
    await patch("quotas", { entity: quota.entity, rates });
    done();
    return "Removed the quota.";
  });
}
