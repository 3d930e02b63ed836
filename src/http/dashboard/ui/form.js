// Forms and dialogs that send one request and show why it was refused.

import { button, h } from "./dom.js";
import { sentence } from "./format.js";

/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} FormSpec
 * @property {Child[]} fields
 * @property {string} action the submit button's label
 * @property {() => Promise<unknown>} submit
 * @property {boolean} [dangerous]
 * @property {Child[]} [otherButtons]
 */

let fieldCount = 0;

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Child} hint
 */
export function field(label, control, hint = null) {
  control.id = `field-${++fieldCount}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const note = hint && h("small", { id: `${control.id}-hint` }, hint);
  return h("div", "field", h("label", { for: control.id }, label), control, note);
}

/** @param {FormSpec} spec */
export function form({ fields, action, submit, dangerous = false, otherButtons = [] }) {
  const problem = h("p", { class: "problem", role: "alert" });
  const send = h("button", dangerous ? "primary danger" : "primary", action);
  const node = h("form", {}, ...fields, problem, h("div", "buttons", ...otherButtons, send));
  node.addEventListener("submit", async (event) => {
    event.preventDefault();
    // Not `disabled`, which would drop the keyboard's focus.
    if (send.ariaDisabled) return;
    send.ariaDisabled = "true";
    problem.textContent = "";
    try {
      await submit();
    } catch (error) {
      problem.textContent = sentence(error);
    }
    send.ariaDisabled = null;
  });
  return node;
}

/**
 * Opens a form above the page, and closes it once it has been sent.
 * @param {string} title
 * @param {FormSpec & { dismiss?: string }} spec
 */
export function openDialog(title, spec) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", {}, title));
  const otherButtons = [...(spec.otherButtons ?? []), button(spec.dismiss ?? "Cancel", () => dialog.close())];
  dialog.append(
    form({ ...spec, otherButtons, submit: () => spec.submit().then((stay) => stay === STAY_OPEN || dialog.close()) }),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/** What `submit` returns when its dialog has more to show. */
export const STAY_OPEN = Symbol("stay open");
