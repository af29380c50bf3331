import { link as to } from "../address.js";
import { get, path, put, remove } from "../api.js";
import { h } from "../dom.js";
import { ask, confirm, field, textBox } from "../form.js";
import { listing } from "../lists.js";
import { button, heading, link } from "../parts.js";
import { table } from "../table.js";

/** @type {import("../view.js").Page} */
export function users(left) {
  /** @type {import("../table.js").Column<User>[]} */
  const columns = [
    { title: "Name", value: (it) => it.name },
    { title: "Mechanisms", value: (it) => it.mechanisms.join(", ") },
    {
      title: "Permissions",
      value: (it) => it.name,
      cell: (it) => {
        const search = { search: `User:${it.name}` };
        return [link(to(["acls"], search), "ACLs"), " · ", link(to(["roles"], search), "Roles")];
      },
    },
  ];
  const rows = table("Users", "Nobody has a password.", columns, {
    actions: ({ name }) => [
      button("Set password", () => setPassword(name, list.reload)),
      button("Delete", () => deleteUser(name, list.reload)),
    ],
  });
  const list = listing(left, "users", 10000, rows);
  const add = button("Add user", () => setPassword(null, list.reload), "primary");
  return [heading("Users", list.search, add), list.element];
}

/** @param {string | null} user Null for a new one. @param {() => void} done */
function setPassword(user, done) {
  const name = textBox({ required: true });
  const [password, again] = [0, 1].map(() =>
    h("input", { type: "password", required: true, autocomplete: "new-password" }),
  );
  const content = [user === null && field("Name", name), field("Password", password), field("Once more", again)];
  ask(user === null ? "Add a user" : `Set the password of ${user}`, content, {
    async Save() {
      const whose = user ?? name.value.trim();
      if (password.value !== again.value) throw new Error("The two passwords differ.");
      // The API makes no difference between adding a user and replacing a password.
      if (user === null && (await exists(whose))) throw new Error(`There is a user ${whose} already.`);
      await put(path`users/${whose}`, { password: password.value });
      done();
      return user === null ? `Added ${whose}.` : `Set the password of ${whose}.`;
    },
  });
}

/** @param {string} name */
async function exists(name) {
  /** @type {{users: User[]}} */
  const { users } = await get("users", { search: name, limit: 10000 });
  return users.some((user) => user.name === name);
}

/** @param {string} name @param {() => void} done */
function deleteUser(name, done) {
  confirm(
    `Delete ${name}`,
    "The password stops working. The user's ACLs, roles and quotas stay.",
    "Delete",
    async () => {
      await remove(path`users/${name}`);
      done();
      return `Deleted ${name}.`;
    },
  );
}
