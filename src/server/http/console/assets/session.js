// Who is logged in, and logging out.

import { get, ROOT } from "./api.js";
import { fill, fixture, h } from "./dom.js";
import { button, notice, trouble } from "./parts.js";

/** The login that the agent accepts for logging out, and for nothing else. */
const LOGGED_OUT = { user: "virga-logged-out", password: "-" };
const PATIENCE_MILLIS = 10000;

/** Null if the agent does not say. The pages then show what is wrong. @type {Promise<Session | null>} */
export const session = get("session", {}, AbortSignal.timeout(PATIENCE_MILLIS)).catch(() => null);

/** @param {Session} who @param {() => void} leave Stops the page, whose next request would ask for a password. */
export function showLogin({ user, login, version }, leave) {
  async function logOut() {
    leave();
    const again = button("Log in", () => location.reload(), "primary");
    try {
      await replaceLogin();
      document.title = "Logged out · Virga";
      document.body.className = "alone";
      fill(
        document.body,
        h("main", {}, notice("good", "Logged out", "The browser will ask for a password again."), again),
      );
    } catch (error) {
      fill(
        fixture("main"),
        trouble(error),
        button("Go back", () => location.reload()),
      );
    }
  }
  fill(
    fixture("#login"),
    h("p", {}, login === "none" ? "No login" : ["Logged in as ", h("b", {}, user)]),
    // A certificate or a token is sent by something that a page cannot reach.
    login === "password" && button("Log out", logOut),
  );
  fill(fixture("#version"), `Version ${version}`);
}

/**
 * A browser keeps a password until another works for the same site. Only XMLHttpRequest can offer it another.
 * @returns {Promise<void>}
 */
function replaceLogin() {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", new URL("console/log-out", ROOT), true, LOGGED_OUT.user, LOGGED_OUT.password);
    request.timeout = PATIENCE_MILLIS;
    request.addEventListener("loadend", () => {
      if (request.status === 204) resolve();
      else reject(new Error("You are still logged in. Try again, or close the browser."));
    });
    request.send();
  });
}
