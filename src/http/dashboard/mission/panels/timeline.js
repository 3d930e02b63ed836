import { h, setChildren, setText } from "../../ui/dom.js";
import { clip, counted, duration, pretty, words } from "../../ui/format.js";
import { recent } from "../../ui/recent.js";
import { progressBar } from "../../ui/status.js";
import { isOpen } from "../model/timeline.js";
import { inline, parsed } from "../model/values.js";
import { panel } from "./panel.js";

/**
 * @import { MissionModel } from "../model/mission.js"
 * @import { Call, Phase, Span, Task } from "../model/timeline.js"
 * @typedef {() => boolean} Ongoing whether what surrounds an entry is still under way
 */

const SHOWN = { phases: 12, tasks: 6, calls: 5, upcoming: 12 };

/** @param {MissionModel} model */
export function timelinePanel(model) {
  const ongoing = () => model.ending === null;
  const phases = recent(SHOWN.phases, (/** @type {Phase} */ phase) => phaseView(phase, ongoing));
  const upcoming = h("div", "upcoming");
  const { node, show } = panel("Timeline", h("div", "timeline", phases.node, upcoming));
  let drawn = "";

  function update() {
    const begun = model.timeline.phases;
    const planned = model.timeline.upcoming;
    show(begun.length + planned.length > 0, counted(begun.length + planned.length, "phase"));
    phases.update(begun);
    const key = `${planned.length} ${ongoing()}`;
    if (key === drawn) return;
    drawn = key;
    setChildren(
      upcoming,
      planned.slice(0, SHOWN.upcoming).map((name) => plannedView(name, ongoing())),
    );
  }
  return { node, update };
}

/** @type {(name: string, reachable: boolean) => HTMLElement} */
function plannedView(name, reachable) {
  const mark = h("span", { class: "mark", "data-state": "planning" });
  const note = h("span", "took", reachable ? "" : "not reached");
  return h("div", "phase", h("div", "line", mark, h("span", "name", name), h("span", "about"), note));
}

/**
 * The one line that stands for a phase, a task or a call.
 * @param {Span} entry
 * @param {Ongoing} ongoing
 * @param {"div" | "summary"} tag
 */
function line(entry, ongoing, tag) {
  const mark = h("span", { class: "mark", role: "img" });
  const [name, about, took] = [h("span", "name"), h("span", "about"), h("span", "took")];
  /** @param {string} note */
  function update(note) {
    const state = entry.state === "executing" && !ongoing() ? "unfinished" : entry.state;
    mark.dataset.state = state;
    mark.ariaLabel = state === "implied" ? "Not announced" : words(state);
    setText(name, clip(entry.name, 300) || "Activity");
    setText(about, clip(note, 300));
    const ms = state === "executing" ? Date.now() - entry.startedAt : entry.durationMs;
    setText(took, state === "unfinished" ? "unfinished" : duration(ms));
  }
  return { node: h(tag, "line", mark, name, about, took), update };
}

/**
 * A line that opens on labelled values. They are formatted only while it is open, and only when they change.
 * @param {HTMLElement} summary
 * @param {() => Record<string, unknown>} values
 */
function disclosure(summary, values) {
  const body = h("dl", "sections");
  const node = h("details", {}, summary, body);
  /** @type {unknown[]} */
  let drawn = [];
  function update() {
    if (!node.open) return;
    const all = Object.entries(values());
    if (all.every(([, value], index) => value === drawn[index])) return;
    drawn = all.map(([, value]) => value);
    const given = all.filter(([, value]) => (value ?? "") !== "");
    body.replaceChildren(
      ...given.flatMap(([label, value]) => [h("dt", {}, label), h("dd", {}, h("pre", {}, pretty(unwrapped(value))))]),
    );
    if (given.length === 0) body.append(h("dd", "muted", "Nothing more was reported."));
  }
  node.addEventListener("toggle", update);
  return { node, update };
}

/**
 * AG-UI carries arguments and results as JSON inside a string.
 * @param {unknown} value
 */
const unwrapped = (value) => (typeof value === "string" && /^[[{]/.test(value) ? (parsed(value) ?? value) : value);

/** @param {Phase} phase @param {Ongoing} ongoing */
function phaseView(phase, ongoing) {
  const head = line(phase, ongoing, "div");
  const error = h("p", "problem");
  const tasks = recent(SHOWN.tasks, (/** @type {Task} */ task) => taskView(task, () => ongoing() && isOpen(phase)));
  return {
    node: h("div", "phase", head.node, h("div", "nested", error, tasks.node)),
    update() {
      head.update(phase.objectives.join(" · "));
      setText(error, clip(phase.error, 1000));
      tasks.update(phase.tasks);
    },
  };
}

/** @param {Task} task @param {Ongoing} ongoing */
function taskView(task, ongoing) {
  const head = line(task, ongoing, "summary");
  const details = disclosure(head.node, () => ({ Message: task.message, Error: task.error, Result: task.result }));
  const progress = progressBar("Task progress");
  const calls = recent(SHOWN.calls, (/** @type {Call} */ call) => callView(call, () => ongoing() && isOpen(task)));
  const nested = h("div", {}, progress.node, calls.node);
  return {
    node: h("div", "task", details.node, nested),
    update() {
      // AG-UI's calls belong to no task, so they sit directly under their step.
      details.node.hidden = task.name === "" && task.state === "implied" && task.calls.length > 0;
      nested.className = details.node.hidden ? "" : "nested";
      head.update(task.error || task.message);
      details.update();
      progress.node.hidden = task.progress === null || task.state === "completed";
      progress.update(100 * (task.progress ?? 0), isOpen(task) && ongoing() ? "executing" : "aborted");
      calls.update(task.calls);
    },
  };
}

/** @param {Call} call @param {Ongoing} ongoing */
function callView(call, ongoing) {
  const head = line(call, ongoing, "summary");
  const { node, update } = disclosure(head.node, () => ({
    Tool: call.kind,
    Arguments: call.args,
    Thinking: call.thinking,
    Error: call.error,
    Result: call.result,
  }));
  node.className = "call";
  let preview = "";
  return {
    node,
    update() {
      if (!preview && (call.result ?? null) !== null) preview = inline(unwrapped(call.result));
      head.update(call.error || preview || call.kind);
      update();
    },
  };
}
