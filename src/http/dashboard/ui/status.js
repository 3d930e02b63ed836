// How a mission's name, status and progress look, in the list and on its own page.

import { h, setText } from "./dom.js";
import { ABSENT, words } from "./format.js";

/** @import { Snapshot } from "../api/types.js" */

/** @param {Snapshot} mission */
export const isFinished = ({ status }) => status === "completed" || status === "failed" || status === "aborted";

/** @param {Snapshot} mission */
export const titleOf = (mission) => mission.title?.trim() || mission.agent || "Untitled mission";

/** @param {Snapshot} mission */
export const elapsed = (mission) =>
  (isFinished(mission) ? Date.parse(mission.updatedAt) : Date.now()) - Date.parse(mission.createdAt);

export function statusBadge() {
  const node = h("span", "badge");
  /** @param {Snapshot} mission */
  function update({ status }) {
    node.dataset.state = status;
    setText(node, words(status));
  }
  return { node, update };
}

/** @param {string} label */
export function progressBar(label) {
  const fill = h("span", "fill");
  const figure = h("span", "figure");
  const node = h(
    "span",
    { class: "progress", role: "progressbar", "aria-label": label },
    h("span", "track", fill),
    figure,
  );
  /**
   * @param {number | null} percent
   * @param {string} state
   */
  function update(percent, state) {
    node.dataset.state = state;
    node.ariaValueNow = percent === null ? null : String(Math.round(percent));
    fill.style.width = `${percent ?? 0}%`;
    setText(figure, percent === null ? ABSENT : `${Math.round(percent)}%`);
  }
  return { node, update };
}
