// Permissions, as ACLs and roles both show them and ask for them.

import { fill, h } from "./dom.js";
import { check, choice, field, textBox } from "./form.js";
import { badge } from "./parts.js";

const CLUSTER_NAME = "kafka-cluster";
/** What Kafka asks about for each type of resource. @type {Record<string, string[]>} */
const OPERATIONS = {
  topic: ["read", "write", "create", "delete", "alter", "describe", "describe-configs", "alter-configs"],
  group: ["read", "delete", "describe", "describe-configs", "alter-configs"],
  "transactional-id": ["write", "describe", "two-phase-commit"],
  cluster: ["create", "alter", "describe", "cluster-action", "describe-configs", "alter-configs", "idempotent-write"],
};

/** @type {import("./table.js").Column<Right>[]} */
export const RIGHT_COLUMNS = [
  {
    title: "Permission",
    value: (it) => it.permission,
    cell: (it) => badge(it.permission, it.permission === "allow" ? "good" : "bad"),
  },
  { title: "Operation", value: (it) => it.operation },
  { title: "Resource", value: (it) => it.resource },
  {
    title: "Name",
    value: (it) => it.name,
    cell: (it) => [it.name, it.pattern === "prefixed" && h("small", {}, "as a prefix")],
  },
  { title: "Host", value: (it) => it.host },
];

export const PRINCIPAL_HINT = "User:NAME, User:* for all users, or Group:NAME for a group that tokens name.";

/** Such as "allow read on the topic orders". @param {Right} right */
export function inWords({ permission, operation, resource, name, pattern, host }) {
  const named = pattern === "prefixed" ? `every ${resource} that begins with ${name}` : `the ${resource} ${name}`;
  return `${permission} ${operation} on ${resource === "cluster" ? "the cluster" : named}${host === "*" ? "" : `, from ${host}`}`;
}

/**
 * What an edit takes away: the one that was edited, unless it is saved again.
 * @param {Right | undefined} present
 * @param {Right[]} saved
 */
export function replaced(present, saved) {
  if (!present) return [];
  const isPresent = (/** @type {Right} */ right) =>
    Object.entries(right).every(([name, value]) => Reflect.get(present, name) === value);
  return saved.some(isPresent) ? [] : [present];
}

/** Fields for one resource, which give a permission for each operation that is ticked. @param {Right} [present] */
export function rightFields(present) {
  const operations = h("div", { class: "row" });
  const name = textBox({ value: present?.name, placeholder: "* for all", required: true });
  const host = textBox({ value: present?.host ?? "*", required: true });
  const kinds = new Set([...Object.keys(OPERATIONS), present?.resource ?? "topic"]);
  const resource = choice(
    [...kinds].map((kind) => [kind, kind]),
    { change: showOperations },
  );
  const pattern = choice([
    ["literal", "Literal"],
    ["prefixed", "Prefixed"],
  ]);
  const permission = choice([
    ["allow", "Allow"],
    ["deny", "Deny"],
  ]);
  if (present) {
    [resource.value, pattern.value, permission.value] = [present.resource, present.pattern, present.permission];
  }

  function showOperations() {
    const ticked = resource.value === present?.resource ? [present.operation] : [];
    const offered = new Set([...(OPERATIONS[resource.value] ?? []), ...ticked, "all"]);
    const box = (/** @type {string} */ value) =>
      check(value, h("input", { type: "checkbox", value, checked: ticked.includes(value) }));
    fill(operations, [...offered].map(box));
    name.disabled = pattern.disabled = resource.value === "cluster";
  }

  /** @returns {Right[]} */
  function read() {
    const ticked = [...operations.querySelectorAll("input")].filter((box) => box.checked);
    if (!ticked.length) throw new Error("Tick at least one operation.");
    const isCluster = resource.value === "cluster";
    return ticked.map((box) => ({
      permission: permission.value,
      operation: box.value,
      resource: resource.value,
      name: isCluster ? CLUSTER_NAME : name.value.trim(),
      pattern: isCluster ? "literal" : pattern.value,
      host: host.value.trim(),
    }));
  }

  showOperations();
  const fields = [
    h("div", { class: "fields" }, field("Resource", resource), field("Name", name), field("Pattern", pattern)),
    h("fieldset", {}, h("legend", {}, "Operations"), operations),
    h("div", { class: "fields" }, field("Permission", permission), field("From the host", host)),
  ];
  return { fields, read };
}
