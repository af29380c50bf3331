// What the console's scenarios are written with. tests/integration/console starts an agent and runs each against it.

const assert = require("node:assert/strict");
const { setTimeout } = require("node:timers/promises");
const { chromium } = require("playwright-core");

const { CHROMIUM, AGENT, PASSWORD } = process.env;
/** Who pages and calls log in as, if the agent asks for logins. */
const ADMIN = PASSWORD && { username: "admin", password: PASSWORD };
const PATIENCE = 90_000;
const OFFLINE = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** Runs the steps in a new browser. They also fail if a page throws, breaks its policy, or asks another server. */
async function scenario(steps) {
  const browser = await chromium.launch({ executablePath: CHROMIUM, args: OFFLINE, timeout: PATIENCE });
  const [faults, pages] = [[], []];
  async function open(address, options = {}) {
    const page = await browser.newPage({ timezoneId: "Asia/Tokyo", httpCredentials: ADMIN, ...options });
    pages.push(page);
    page.setDefaultTimeout(PATIENCE);
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on(
      "console",
      (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
    );
    page.on("request", (request) => request.url().startsWith(AGENT) || faults.push(request.url()));
    await page.goto(AGENT + address);
    return page;
  }
  try {
    await steps(open, browser);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(error, faults, await pages.at(-1)?.locator("body").innerText());
    process.exitCode = 1;
  }
  await browser.close();
}

/** Calls the agent without a browser. */
async function api(path, body, method = body ? "POST" : "GET") {
  const login = ADMIN && { authorization: `Basic ${btoa(`${ADMIN.username}:${ADMIN.password}`)}` };
  const headers = { "content-type": "application/json", ...login };
  const request = { method, headers, body: body && JSON.stringify(body) };
  const response = await fetch(new URL(path, `${AGENT}/virga/v1/`), request);
  const text = await response.text();
  assert(response.ok, text);
  return text && JSON.parse(text);
}

/** Asks again and again until it holds. */
async function until(holds) {
  for (const end = Date.now() + PATIENCE; !(await holds()); await setTimeout(200)) {
    assert(Date.now() < end, `gave up waiting until ${holds}`);
  }
}

/** Waits until something that matches the selector holds the text. */
const sees = (page, selector, hasText) => page.locator(selector).filter({ hasText }).first().waitFor();

const visit = (page, section) => page.getByRole("link", { name: section, exact: true }).click();

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

/** Presses a button of the table's row that holds a text, or without one a button of the dialog. */
const pressIn = (page, hasText, name) =>
  press(hasText ? page.locator("tbody tr").filter({ hasText }) : page.locator("dialog"), name);

async function fits(page) {
  assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page is too wide");
}

/** Waits for a text that holds markup, which must neither become elements nor widen the page. */
async function showsAsText(page, selector, text) {
  await sees(page, selector, text);
  assert.equal(await page.locator("main img, main script, dialog img").count(), 0);
  await fits(page);
}

module.exports = { AGENT, api, assert, fits, press, pressIn, scenario, sees, showsAsText, until, visit };
