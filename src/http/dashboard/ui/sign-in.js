import { currentToken, forgetToken, keepToken, shareToken } from "../api/token.js";
import { h } from "./dom.js";
import { field, form } from "./form.js";
import { hideAccount, showConnection, showPage } from "./shell.js";

/** Replaces the page once the server has said that it needs another token. */
export function showSignIn() {
  showConnection("");
  hideAccount();
  if (shareToken !== null) {
    const advice = h("p", {}, "It has expired or was revoked. Ask for a new one.");
    const signIn = h("a", { href: location.pathname }, "Sign in instead");
    showPage(h("div", "card blank narrow", h("h1", {}, "This link no longer works"), advice, signIn));
    return;
  }

  const refused = currentToken() !== null;
  forgetToken();
  const token = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const remember = h("input", { type: "checkbox" });
  const signIn = form({
    fields: [
      field("Access token", token, "MISSIONS_TOKEN, or one of the tokens in the server's configuration."),
      h("label", "check", remember, "Stay signed in on this device"),
      refused && h("p", { class: "problem", role: "alert" }, "The server did not accept that token."),
    ],
    action: "Sign in",
    async submit() {
      keepToken(token.value.trim(), remember.checked);
      location.reload();
    },
  });
  document.title = "Sign in · Missions";
  showPage(h("div", "card narrow", h("h1", {}, "Sign in"), signIn));
  token.focus();
}
