// An import is listed before it starts, and its page then shows its copies and what it leaves out.

const { api, scenario, sees, visit } = require("./browser.js");

scenario(async (open) => {
  const page = await open("/console");
  await visit(page, "Imports");
  await sees(page, ".badge", "not-started");
  await api("imports/old/start", {});
  await visit(page, "old");
  await sees(page, "tr", /orders.*copying.*0.*4\.\d+ KiB/);
  await sees(page, "td", "taken: a topic of this name exists here");
});
