// Abort, resume, share and delete.

import { post, remove } from "../api/client.js";
import { isOperator, maySteer } from "../api/permissions.js";
import { button, h, setChildren } from "../ui/dom.js";
import { field, openDialog, STAY_OPEN } from "../ui/form.js";
import { date, sentence } from "../ui/format.js";
import { isFinished } from "../ui/status.js";

/** @import { Session, Snapshot } from "../api/types.js" */

const LIFETIMES = { "1 hour": 3600, "1 day": 86_400, "7 days": 604_800, "30 days": 2_592_000 };

/**
 * @param {string} id
 * @param {Session} session
 * @param {() => void} onChange
 */
export function actions(id, session, onChange) {
  const path = `/api/mission/${id}`;
  const share = button("Share", () => (session.tokensRequired ? openShare(id) : openPlainLink(id)));
  const resume = button("Resume", () => confirmResume(path, onChange), "primary");
  const abort = button("Abort", () => confirmAbort(path, onChange), "danger");
  const discard = button("Delete", () => confirmDelete(path));
  const node = h("div", "buttons");

  /** @param {Snapshot} mission */
  function update(mission) {
    const offered = [
      isOperator(session) && share,
      isOperator(session) && mission.pausedReason === "server_restart" && resume,
      maySteer(session, mission) && !isFinished(mission) && abort,
      isOperator(session) && isFinished(mission) && discard,
    ];
    setChildren(
      node,
      offered.filter((control) => control !== false),
    );
  }
  return { node, update };
}

/** @type {(path: string, onChange: () => void) => void} */
function confirmAbort(path, onChange) {
  const reason = h("input", { placeholder: "Optional", autocomplete: "off" });
  openDialog("Abort this mission?", {
    fields: [
      h("p", {}, "The agent is stopped for good. What it has logged is kept."),
      field("Reason", reason, "Everyone who watches the mission sees it."),
    ],
    action: "Abort mission",
    dangerous: true,
    submit: () => post(`${path}/abort`, { reason: reason.value.trim() || undefined }).then(onChange),
  });
}

/** @type {(path: string, onChange: () => void) => void} */
function confirmResume(path, onChange) {
  openDialog("Resume this mission?", {
    fields: [h("p", {}, "The agent starts again from its last checkpoint, and repeats whatever it did after that.")],
    action: "Resume mission",
    submit: () => post(`${path}/resume`).then(onChange),
  });
}

/** @param {string} path */
function confirmDelete(path) {
  openDialog("Delete this mission?", {
    fields: [h("p", {}, "Its events and its result are removed. This cannot be undone.")],
    action: "Delete mission",
    dangerous: true,
    submit: () => remove(path).then(() => location.assign("/")),
  });
}

/**
 * @param {HTMLInputElement} link
 * @returns {Promise<string>} what to tell the person
 */
async function copy(link) {
  link.select();
  try {
    await navigator.clipboard.writeText(link.value);
    return "Copied.";
  } catch {
    // Browsers keep the clipboard from pages without TLS.
    return "Copy the selected link.";
  }
}

/** Without tokens, the page's own address is all that anyone needs. @param {string} id */
function openPlainLink(id) {
  const link = h("input", { class: "mono", readonly: true, value: `${location.origin}/mission/${id}` });
  const outcome = h("p", { role: "status" });
  openDialog("Share this mission", {
    fields: [
      field("Link", link, "This server has no tokens: whoever can reach it can also abort the mission."),
      outcome,
    ],
    action: "Copy link",
    dismiss: "Close",
    async submit() {
      outcome.textContent = await copy(link);
      return STAY_OPEN;
    },
  });
}

/** @param {string} id */
function openShare(id) {
  const path = `/api/mission/${id}/share`;
  const options = Object.entries(LIFETIMES).map(([label, seconds]) => new Option(label, String(seconds)));
  const lifetime = h("select", {}, ...options);
  lifetime.value = String(LIFETIMES["1 day"]);
  const link = h("input", { class: "mono", readonly: true });
  const linkField = field("Link", link);
  linkField.hidden = true;
  const outcome = h("p", { role: "status" });

  async function revoke() {
    linkField.hidden = true;
    outcome.textContent = await remove(path).then(() => "Every link to this mission is revoked.", sentence);
  }

  openDialog("Share this mission", {
    fields: [
      h("p", {}, "Anyone with the link can watch this mission, and do nothing else."),
      field("Expires after", lifetime),
      linkField,
      outcome,
    ],
    action: "Create link",
    dismiss: "Close",
    otherButtons: [button("Revoke all links", revoke, "quiet danger apart")],
    async submit() {
      const { token, expiresAt } = await post(path, { ttlSeconds: Number(lifetime.value) });
      link.value = `${location.origin}/mission/${id}?${new URLSearchParams({ token })}`;
      linkField.hidden = false;
      outcome.textContent = `${await copy(link)} It works until ${date(expiresAt)}.`;
      return STAY_OPEN;
    },
  });
}
