import { get, patch } from "../api.js";
import { ask, confirm, field, textBox } from "../form.js";
import { several } from "../format.js";
import { wholeList } from "../lists.js";
import { button, heading } from "../parts.js";
import { inWords, PRINCIPAL_HINT, RIGHT_COLUMNS, replaced, rightFields } from "../rights.js";
import { table } from "../table.js";

/** @type {import("../view.js").Page} */
export function acls(left) {
  /** @type {import("../table.js").Column<Acl>[]} */
  const columns = [{ title: "Principal", value: (it) => it.principal }, ...RIGHT_COLUMNS];
  const rows = table("ACLs", "There are no ACLs.", columns, {
    sort: "Principal",
    actions: (it) => [button("Edit", () => edit(it, list.reload)), button("Remove", () => remove(it, list.reload))],
  });
  const load = async (/** @type {AbortSignal} */ signal) => (await get("acls", {}, signal)).acls;
  const list = wholeList(left, "Search ACLs", load, (it) => `${it.principal} ${inWords(it)}`, rows);
  const add = button("Add ACLs", () => edit(undefined, list.reload), "primary");
  return [heading("ACLs", list.search, add), list.element];
}

/** @param {Acl | undefined} present @param {() => void} done */
function edit(present, done) {
  const principal = textBox({ value: present?.principal, placeholder: "User:ann", required: true });
  const rights = rightFields(present);
  ask(present ? "Edit an ACL" : "Add ACLs", [field("Principal", principal, PRINCIPAL_HINT), ...rights.fields], {
    async Save() {
      const add = rights.read().map((right) => ({ ...right, principal: principal.value.trim() }));
      await patch("acls", { add, remove: replaced(present, add) });
      done();
      return `Saved ${several(add.length, "ACL")}.`;
    },
  });
}

/** @param {Acl} acl @param {() => void} done */
function remove(acl, done) {
  confirm("Remove an ACL", `For ${acl.principal}: ${inWords(acl)}.`, "Remove", async () => {
    await patch("acls", { remove: [acl] });
    done();
    return "Removed the ACL.";
  });
}
