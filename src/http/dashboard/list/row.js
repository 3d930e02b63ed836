import { h, setText } from "../ui/dom.js";
import { age, clip, date, duration } from "../ui/format.js";
import { elapsed, progressBar, statusBadge, titleOf } from "../ui/status.js";

/** @import { Snapshot } from "../api/types.js" */

const PAUSES = {
  awaiting_input: "Waiting for an answer",
  agent_silent: "The agent has gone silent",
  server_restart: "Stopped by a restart",
};

export function headings() {
  const names = ["Mission", "Status", "Progress", "Agent", "Duration", "Started"];
  return h("tr", {}, ...names.map((name) => h("th", { scope: "col", class: `col-${name.toLowerCase()}` }, name)));
}

/** @param {Snapshot} first */
export function missionRow(first) {
  const badge = statusBadge();
  const progress = progressBar("Progress");
  const note = h("span");
  const took = h("td", "col-duration");
  const started = h("time", { datetime: first.createdAt, title: date(first.createdAt) });
  const link = h("a", { href: `/mission/${first.missionId}` }, clip(titleOf(first), 300));
  const node = h(
    "tr",
    {},
    h("td", "col-mission", link, h("div", "note", h("code", {}, first.missionId.slice(0, 8)), note)),
    h("td", "col-status", badge.node),
    h("td", "col-progress", progress.node),
    h("td", "col-agent", first.agent ?? h("span", "muted", "outside")),
    took,
    h("td", "col-started", started),
  );

  /** @param {Snapshot} mission */
  function update(mission) {
    badge.update(mission);
    progress.update(mission.progress, mission.status);
    const pause = mission.pausedReason && PAUSES[mission.pausedReason];
    setText(note, clip(pause ?? mission.errorMessage ?? mission.currentPhase ?? "", 300));
    setText(took, duration(elapsed(mission)));
    setText(started, age(mission.createdAt));
  }
  return { node, update };
}
