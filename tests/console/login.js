// Ann may read the topic orders, and nothing else.

const { AGENT, assert, press, scenario, sees, visit } = require("./browser.js");

/** Stands in for the browser's password prompt, which gets each of the answers once and is then cancelled. */
async function prompting(page, answers) {
  const [devtools, prompts] = [await page.context().newCDPSession(page), []];
  const reply = (method, parameters) => devtools.send(method, parameters).catch(() => {});
  devtools.on("Fetch.requestPaused", ({ requestId }) => reply("Fetch.continueRequest", { requestId }));
  devtools.on("Fetch.authRequired", ({ requestId, request }) => {
    const answer = answers[prompts.length];
    prompts.push(new URL(request.url).pathname);
    const authChallengeResponse = answer ? { response: "ProvideCredentials", ...answer } : { response: "CancelAuth" };
    reply("Fetch.continueWithAuth", { requestId, authChallengeResponse });
  });
  await devtools.send("Fetch.enable", { handleAuthRequests: true });
  return prompts;
}

scenario(async (open, browser) => {
  const stranger = await browser.newPage({ httpCredentials: { username: "ann", password: "a guess" } });
  assert.equal((await stranger.goto(`${AGENT}/console/`)).status(), 401);

  const ann = { username: "ann", password: "hers" };
  const page = await open("/", { httpCredentials: ann });
  await sees(page, "tbody tr:only-child", "orders");
  assert.equal(page.url(), `${AGENT}/console/#/topics`);
  await sees(page, "footer", "Logged in as ann");
  assert.equal(await page.getByRole("alert").count(), 0);
  for (const address of await page.locator("aside nav a").evaluateAll((links) => links.map((link) => link.href))) {
    await page.goto("about:blank");
    await page.goto(address);
    await page.locator("main .card").filter({ hasNotText: "Loading…" }).or(page.getByRole("alert")).first().waitFor();
    assert.equal(await page.getByRole("alert").count(), 0, address);
  }
  await page.goto(`${AGENT}/console/#/agents`);
  await sees(page, "[role=alert]", "Permission deniedThis takes Describe on the cluster");
  await visit(page, "Topics");
  await visit(page, "orders");
  await sees(page, "summary", "for ann");
  await press(page, "Send record");
  await press(page, "Send");
  await sees(page, "dialog [role=alert]", /Permission denied.*Write/);
  await press(page, "Cancel");
  await visit(page, "Configs");
  await sees(page, "[role=alert]", "DescribeConfigs");

  const shared = await browser.newPage();
  const prompts = await prompting(shared, [ann, null, { username: "admin", password: process.env.PASSWORD }]);
  await shared.goto(`${AGENT}/console/`);
  await sees(shared, "td", "orders");
  await shared.reload();
  await sees(shared, "td", "orders");
  assert.deepEqual(prompts, ["/console/"]);
  await press(shared, "Log out");
  await sees(shared, ".notice", "Logged out");
  assert.doesNotMatch(await shared.locator("body").innerText(), /orders|ann/);
  assert.equal(await shared.evaluate(async () => (await fetch("../virga/v1/topics")).status), 401);
  await press(shared, "Log in");
  await sees(shared, "footer", "Logged in as admin");
  await sees(shared, "td", "salaries");
  assert.deepEqual(prompts, ["/console/", "/virga/v1/topics", "/console/"]);
});
