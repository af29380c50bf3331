import { link as to } from "../address.js";
import { get, patch, path, remove } from "../api.js";
import { ask, confirm, field, textBox } from "../form.js";
import { UNKNOWN } from "../format.js";
import { wholeList } from "../lists.js";
import { button, heading, link, subheading } from "../parts.js";
import { inWords, PRINCIPAL_HINT, RIGHT_COLUMNS, replaced, rightFields } from "../rights.js";
import { table } from "../table.js";
import { live } from "../view.js";

/** @typedef {Role & {name: string}} NamedRole */

const NAMED_MEMBERS = 5;

/** @type {import("../view.js").Page} */
export function roles(left) {
  const someMembers = (/** @type {Role} */ { members }) =>
    members.slice(0, NAMED_MEMBERS).join(", ") +
    (members.length > NAMED_MEMBERS ? ` and ${members.length - NAMED_MEMBERS} more` : "");
  /** @type {import("../table.js").Column<NamedRole>[]} */
  const columns = [
    { title: "Name", value: (it) => it.name, cell: (it) => link(to(["roles", it.name]), it.name) },
    { title: "Members", value: (it) => someMembers(it) || UNKNOWN },
    { title: "Permissions", numeric: true, value: (it) => it.permissions.length },
  ];
  const load = async (/** @type {AbortSignal} */ signal) =>
    Object.entries(await get("roles", {}, signal)).map(([name, role]) => ({ ...role, name }));
  const rows = table("Roles", "There are no roles.", columns);
  const list = wholeList(left, "Search roles and members", load, (it) => [it.name, ...it.members].join(" "), rows);
  return [heading("Roles", list.search, button("Create role", createRole, "primary")), list.element];
}

/** A role exists for as long as it has a permission or a member, so a new one starts with a permission. */
function createRole() {
  const [name, rights] = [textBox({ required: true }), rightFields()];
  ask("Create a role", [field("Role", name), ...rights.fields], {
    async Create() {
      const role = name.value.trim();
      if (Object.hasOwn(await get("roles"), role)) throw new Error(`There is a role ${role} already.`);
      await patch(path`roles/${role}`, { grant: rights.read() });
      location.hash = to(["roles", role]);
      return `Created ${role}.`;
    },
  });
}

/** @type {import("../view.js").Page} */
export function role(left, name) {
  const route = path`roles/${name}`;
  let size = 0;

  /** @param {object} change @param {string} message */
  async function change(change, message) {
    await patch(route, change);
    body.reload();
    return message;
  }

  /** @param {string} verb @param {string} what @param {object} removal */
  function takeAway(verb, what, removal) {
    const isLast = size === 1;
    confirm(
      `${verb} from ${name}`,
      `${what}.${isLast ? " The role has nothing else, so it ends." : ""}`,
      verb,
      async () => {
        await patch(route, removal);
        if (isLast) location.hash = to(["roles"]);
        else body.reload();
        return `Changed ${name}.`;
      },
    );
  }

  /** @param {Right} [present] */
  function grant(present) {
    const rights = rightFields(present);
    ask(present ? `Edit a permission of ${name}` : `Grant to ${name}`, rights.fields, {
      Save() {
        const grant = rights.read();
        return change({ grant, revoke: replaced(present, grant) }, `Changed ${name}.`);
      },
    });
  }

  function bind() {
    const member = textBox({ placeholder: "User:ann", required: true });
    ask(`Add a member to ${name}`, [field("Member", member, PRINCIPAL_HINT)], {
      Add: () => change({ bind: [member.value.trim()] }, `Added ${member.value.trim()}.`),
    });
  }

  function deleteRole() {
    confirm(`Delete ${name}`, "Its members lose the permissions that they had through it.", "Delete", async () => {
      await remove(route);
      location.hash = to(["roles"]);
      return `Deleted ${name}.`;
    });
  }

  const permissions = table("Permissions", "It has no permissions.", RIGHT_COLUMNS, {
    actions: (it) => [
      button("Edit", () => grant(it)),
      button("Revoke", () => takeAway("Revoke", `The permission: ${inWords(it)}`, { revoke: [it] })),
    ],
  });
  /** @type {import("../table.js").Column<string>[]} */
  const memberColumns = [{ title: "Member", value: (it) => it }];
  const members = table("Members", "It has no members.", memberColumns, {
    actions: (it) => button("Remove", () => takeAway("Remove", `The member ${it}`, { unbind: [it] })),
  });
  const titles = [
    subheading(
      "Permissions",
      button("Grant", () => grant()),
    ),
    subheading("Members", button("Add member", bind)),
  ];
  const body = live(left, async (signal) => {
    /** @type {Role} */
    const role = await get(route, {}, signal);
    size = role.permissions.length + role.members.length;
    return [titles[0], permissions(role.permissions), titles[1], members(role.members)];
  });
  return [heading(name, button("Delete role", deleteRole)), body.element];
}
