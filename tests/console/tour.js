// Visits every page, tab and dialog at one width. None may show an error, be wider than the screen, or cut text off.
// The pages and their tabs are found by following links, so that a new one cannot be left out.

const { join } = require("node:path");
const { AGENT, assert, press, scenario, sees } = require("./browser.js");

const { PART, WIDTH, VIRGA_SCREENSHOTS } = process.env;

/** Pages about one thing, each with what it must come to show, and the buttons that open its dialogs. */
const DETAILS = [
  ["topics/orders", "customer-", "Send record", "Add partitions", "Delete"],
  ["topics/orders/records?contains=A-001999", "A-001999"],
  ["topics/orders/records?record=0-1999", "Partition 0, offset 1,999"],
  ["topics/orders/records?tail=yes", "customer-"],
  ["?by=users", "bob"],
  ["cost?by=clients", "fraud-detection"],
  ["topics/payments", "Held by transactions1 record"],
  ["groups/billing", "Stable", "Reset offsets", "Delete group"],
  ["transactions?topic=payments", "payment-gateway-7", "Abort"],
  ["transactions/payment-gateway-7", "payments"],
  ["schemas/shipments-value", "carrier"],
  ["tables/orders", "Rejected"],
  ["imports/old", "legacy.invoices"],
  ["roles/analysts", "Group:finance", "Grant", "Add member"],
];
/** The same for the pages of the menu and for tabs, where there is more to it than loading. */
const PAGES = {
  "": ["Agents3Topics"],
  agents: [/Zone a.*Serving.*Zone b.*Serving.*Zone c.*Serving/],
  cost: ["Measured over"],
  topics: ["of 3,00", "Create topic"],
  "topics?tab=deleted": ["returns", "Undelete", "Purge"],
  "topics/orders/configs": ["virga.table", "Edit", "Set another"],
  groups: ["of 1,500"],
  transactions: ["payment-gateway-7"],
  schemas: ["shipments-value"],
  "schemas/shipments-value/2/changes": ['"long"'],
  tables: ["orders"],
  imports: ["copying"],
  clients: ["record.queue.time.max"],
  users: ["bob", "Add user"],
  acls: ["Role:analysts", "Add ACLs"],
  roles: ["analysts", "Create role"],
  quotas: ["10.20.0.7", "Add quota"],
};

/** Runs in the page. */
function flaws() {
  const found = [];
  const name = (it) => `${it.localName}.${it.getAttribute("class")} “${it.textContent.slice(0, 60)}”`;
  if (document.documentElement.scrollWidth > innerWidth) found.push("the page is wider than the screen");
  for (const it of document.querySelectorAll("[role=alert], main .notice.bad")) found.push(`an error: ${name(it)}`);
  for (const it of document.querySelectorAll("aside *, main *, dialog, dialog *")) {
    if (!(it instanceof HTMLElement) || !it.checkVisibility() || it.matches("input, select, textarea, option"))
      continue;
    const { left, right, width } = it.getBoundingClientRect();
    if (width > 0 && (left < -1 || right > innerWidth + 1)) found.push(`off the screen: ${name(it)}`);
    const style = getComputedStyle(it);
    const isCut = it.scrollWidth > it.clientWidth + 1 && style.overflowX !== "visible";
    // The line of a record opens to show all of it. It may end early, if enough of it is left to recognize.
    const isGlimpse = it.closest("summary") && it.clientWidth >= 100;
    if (isCut && !isGlimpse) found.push(`cut off: ${name(it)}`);
  }
  return found.slice(0, 5);
}

async function noticesPlantedFlaws(page) {
  await page.locator("main h1").evaluate((title) => {
    title.role = "alert";
    title.textContent = "planted ".repeat(500);
    Object.assign(title.style, { minWidth: "2000px", overflow: "hidden", whiteSpace: "nowrap" });
  });
  const kinds = (await page.evaluate(flaws)).map((flaw) => flaw.split(":")[0]);
  assert.deepEqual(kinds.slice(0, 4), ["the page is wider than the screen", "an error", "off the screen", "cut off"]);
}

scenario(async (open) => {
  const page = await open("/console/#/users", { viewport: { width: Number(WIDTH), height: 844 } });
  const [visited, found] = [new Set(), []];

  async function inspect(name) {
    found.push(...(await page.evaluate(flaws)).map((flaw) => `${name}: ${flaw}`));
    const garbage = /\b(undefined|NaN|Infinity)\b|\[object /.exec(await page.locator("body").innerText());
    if (garbage) found.push(`${name}: the text “${garbage[0]}”`);
    if (!VIRGA_SCREENSHOTS) return;
    const path = join(VIRGA_SCREENSHOTS, `${WIDTH}-${name.replace(/\W+/g, "-")}.png`);
    const height = await page.evaluate(() => (document.querySelector("dialog") ? 0 : document.body.scrollHeight));
    const clip = { x: 0, y: 0, width: Number(WIDTH), height: Math.max(844, Math.min(height, 3000)) };
    await page.screenshot({ path, clip, fullPage: height > 0 });
  }

  const linksIn = (selector) =>
    page.locator(selector).evaluateAll((links) => links.map((link) => link.getAttribute("href").slice(2)));

  async function tour(address, [text = "", ...buttons] = PAGES[address] ?? []) {
    if (visited.has(address)) return;
    visited.add(address);
    await page.goto("about:blank");
    await page.goto(`${AGENT}/console/#/${address}`);
    await page.locator("main h1").waitFor();
    await sees(page, "main", text);
    await page
      .locator("main")
      .filter({ hasNotText: /Loading…|slow to answer/ })
      .waitFor();
    const name = address.replace(/^(?=\?|$)/, "overview");
    await inspect(name);
    for (const button of buttons) {
      await page.getByRole("button", { name: button, exact: true }).first().click();
      await page.locator("dialog").waitFor();
      await inspect(`${name} dialog ${button}`);
      await page.keyboard.press("Escape");
    }
    if (await page.locator("main summary").count()) {
      await page.locator("main summary").first().click();
      await page.locator("details[open] > :not(summary)").first().waitFor();
      await inspect(`${name} opened`);
    }
    for (const tab of await linksIn(".tabs a[aria-current]")) visited.add(tab);
    for (const tab of await linksIn(".tabs a:not([aria-current])")) await tour(tab);
  }

  await page.locator("main h1").waitFor();
  if (PART === "details") {
    for (const [address, ...expected] of DETAILS) await tour(address, expected);
  } else {
    if (await page.getByRole("button", { name: "Menu" }).isVisible()) {
      await press(page, "Menu");
      await page.getByText("Logged in as admin").waitFor();
      await inspect("menu");
    }
    // The overview comes last, when its plots have the most to show.
    for (const address of (await linksIn("aside nav a")).reverse()) await tour(address);
  }
  assert.deepEqual(found, []);
  await noticesPlantedFlaws(page);
  const isOfThisPart = (address) => address.includes("/") === (PART === "details");
  assert.deepEqual(
    Object.keys(PAGES).filter((address) => isOfThisPart(address) && !visited.has(address)),
    [],
  );
});
