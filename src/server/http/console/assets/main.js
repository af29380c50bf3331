// The frame: navigation by the address's fragment, the theme, and keys.

import { parts, link as to } from "./address.js";
import { fill, fixture, h, svg } from "./dom.js";
import { acls } from "./pages/acls.js";
import { agents } from "./pages/agents.js";
import { clients } from "./pages/clients.js";
import { cost } from "./pages/cost.js";
import { group } from "./pages/group.js";
import { groups } from "./pages/groups.js";
import { imports, oneImport } from "./pages/imports.js";
import { overview } from "./pages/overview.js";
import { quotas } from "./pages/quotas.js";
import { role, roles } from "./pages/roles.js";
import { schemas } from "./pages/schemas.js";
import { subject } from "./pages/subject.js";
import { oneTable, tables } from "./pages/tables.js";
import { topic } from "./pages/topic.js";
import { topics } from "./pages/topics.js";
import { transaction, transactions } from "./pages/transactions.js";
import { users } from "./pages/users.js";
import { notice } from "./parts.js";
import { session, showLogin } from "./session.js";

/** @import {Page} from "./view.js" */
/** @type {{name: string, title: string, icon: string, page: Page, item?: Page}[]} */
const SECTIONS = [
  { name: "", title: "Overview", page: overview, icon: "M2 10h3.5L8 4l4 12 2.5-6H18" },
  { name: "agents", title: "Agents", page: agents, icon: "M3 3.5h14v5H3zM3 11.5h14v5H3zM6 6h0M6 14h0" },
  { name: "topics", title: "Topics", page: topics, item: topic, icon: "M10 3l7.5 4L10 11 2.5 7zM2.5 12l7.5 4 7.5-4" },
  { name: "groups", title: "Groups", page: groups, item: group, icon: "M2 10h6l3-5.5h6M8 10h9M8 10l3 5.5h6" },
  {
    name: "transactions",
    title: "Transactions",
    page: transactions,
    item: transaction,
    icon: "M3 6.5h13l-3-3M17 13.5H4l3 3",
  },
  {
    name: "schemas",
    title: "Schemas",
    page: schemas,
    item: subject,
    icon: "M7 3Q5 3 5 5v3l-2 2 2 2v3q0 2 2 2M13 3q2 0 2 2v3l2 2-2 2v3q0 2-2 2",
  },
  { name: "tables", title: "Tables", page: tables, item: oneTable, icon: "M3 4h14v12H3zM3 8h14M3 12h14M8 8v8" },
  { name: "imports", title: "Imports", page: imports, item: oneImport, icon: "M2 10h10L9 7M12 10l-3 3M11 3h6v14h-6" },
  { name: "clients", title: "Clients", page: clients, icon: "M7 2v4M13 2v4M4.5 6h11v3a5.5 5 0 0 1-11 0zM10 14v4" },
  { name: "cost", title: "Cost", page: cost, icon: "M10 2v16M14 5H8.5a2.5 2.5 0 0 0 0 5h3a2.5 2.5 0 0 1 0 5H6" },
  { name: "users", title: "Users", page: users, icon: "M10 3a3.2 3.2 0 1 0 .01 0M3.5 17q.5-5 6.5-5t6.5 5" },
  { name: "acls", title: "ACLs", page: acls, icon: "M4 9h12v8H4zM6.5 9V6.5a3.5 3.5 0 0 1 7 0V9M10 12v2" },
  { name: "roles", title: "Roles", page: roles, item: role, icon: "M10 2.5l6.5 2.5q0 9.5-6.5 12.5Q3.5 14.5 3.5 5z" },
  { name: "quotas", title: "Quotas", page: quotas, icon: "M4 15.5a7.5 7.5 0 1 1 12 0M10 11.5l3-4" },
];
/** These take a permission on the cluster. Somebody who may not describe it is not led to them. */
const OF_THE_CLUSTER = ["", "agents", "imports", "users", "acls", "roles", "quotas"];

const [main, menu] = [fixture("main"), fixture("#menu")];
const links = SECTIONS.map(({ name, title, icon }) =>
  h(
    "a",
    { href: `#/${name}` },
    svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: icon })),
    title,
  ),
);
let visit = new AbortController();
let seesCluster = true;

function show() {
  visit.abort();
  visit = new AbortController();
  document.querySelector("dialog")?.close();
  menu.ariaExpanded = "false";
  if (!seesCluster && !parts()[0]) history.replaceState(null, "", to(["topics"]));
  const [name, ...names] = parts();
  const section = SECTIONS.find((it) => it.name === name);
  const page = names[0] ? section?.item : section?.page;
  for (const [place, it] of links.entries()) it.ariaCurrent = SECTIONS[place] === section ? "page" : null;
  document.title = [names[0], section?.title, "Virga"].filter(Boolean).join(" · ");
  main.replaceChildren();
  fill(main, page?.(visit.signal, ...names) ?? notice("bad", "Not found", "The console has no such page."));
}

const theme = /** @type {HTMLSelectElement} */ (fixture("#theme"));
theme.value = localStorage.getItem("virga.theme") ?? "system";
document.documentElement.dataset.theme = theme.value;
theme.addEventListener("change", () => {
  document.documentElement.dataset.theme = theme.value;
  localStorage.setItem("virga.theme", theme.value);
});

fixture("#skip").addEventListener("click", () => main.focus());
addEventListener("keydown", (event) => {
  const search = main.querySelector("[type=search]");
  if (
    event.key === "/" &&
    search instanceof HTMLElement &&
    !document.activeElement?.matches("input, textarea, select")
  ) {
    event.preventDefault();
    search.focus();
  }
});
menu.addEventListener("click", () => {
  menu.ariaExpanded = String(menu.ariaExpanded !== "true");
});

fixture("nav").addEventListener("click", () => {
  menu.ariaExpanded = "false";
});

function turn() {
  show();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function leave() {
  removeEventListener("hashchange", turn);
  visit.abort();
}

const who = await session;
if (who) {
  seesCluster = who.sees_cluster;
  showLogin(who, leave);
}
fill(
  fixture("nav"),
  links.filter((_, place) => seesCluster || !OF_THE_CLUSTER.includes(SECTIONS[place].name)),
);
addEventListener("hashchange", turn);
show();
