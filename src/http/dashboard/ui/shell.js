// What surrounds every page: the top bar, and the slot that pages go in.

import { ApiError } from "../api/client.js";
import { forgetToken } from "../api/token.js";
import { button, h, setText } from "./dom.js";
import { sentence, words } from "./format.js";

/** @import { Session } from "../api/types.js" */

const THEME_KEY = "missions.theme";
const THEMES = ["auto", "light", "dark"];

/** @param {string} id */
const slot = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Node[]} nodes */
export function showPage(...nodes) {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  slot("page").replaceChildren(...nodes);
}

/** @param {"live" | "reconnecting" | ""} state */
export function showConnection(state) {
  document.body.dataset.connection = state;
  setText(slot("connection"), state === "reconnecting" ? "Reconnecting…" : words(state));
}

/** @param {Session} session */
export function showAccount({ name, role, tokensRequired }) {
  if (role === "share") {
    slot("account").append(h("span", "tag", "Shared, read-only"));
    document.querySelector(".brand")?.removeAttribute("href");
  } else if (tokensRequired) {
    const signOut = () => {
      forgetToken();
      location.reload();
    };
    slot("account").append(h("span", "who", name, h("span", "tag", role)), button("Sign out", signOut, "quiet"));
  }
}

export function showThemeSwitch() {
  let theme = localStorage.getItem(THEME_KEY) ?? "auto";
  const toggle = button("", next, "quiet theme");
  function apply() {
    document.documentElement.dataset.theme = theme;
    toggle.title = `Theme: ${theme}`;
    toggle.ariaLabel = toggle.title;
  }
  function next() {
    theme = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length];
    localStorage.setItem(THEME_KEY, theme);
    apply();
  }
  apply();
  slot("theme").append(toggle);
}

/** @param {unknown} error */
export function showProblem(error) {
  const missing = error instanceof ApiError && error.status === 404;
  showConnection("");
  const heading = h("h1", {}, missing ? "No such mission" : "This page cannot be shown");
  const reason = h("p", {}, missing ? "It may have been deleted, or the link may be incomplete." : sentence(error));
  showPage(h("div", "card blank narrow", heading, reason, h("a", { href: "/" }, "All missions")));
}

export function hideAccount() {
  slot("account").replaceChildren();
}
