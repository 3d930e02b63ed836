// The list's filters. They live in the address, so that a filtered list can be bookmarked.

import { button, focusOnSlash, h, setText } from "../ui/dom.js";
import { count, words } from "../ui/format.js";

/** @import { Agent, Snapshot, Status } from "../api/types.js" */

/** @type {Record<string, Status[]>} */
const GROUPS = {
  all: [],
  active: ["planning", "queued", "executing", "paused"],
  paused: ["paused"],
  completed: ["completed"],
  failed: ["failed"],
  aborted: ["aborted"],
};
/** The stream carries every unfinished mission, so only these groups can be counted exactly. */
const COUNTED = ["active", "paused"];

/**
 * @param {Agent[]} agents
 * @param {{ onQuery: () => void, onText: () => void }} listeners
 */
export function filters(agents, { onQuery, onText }) {
  const address = new URLSearchParams(location.search);
  let group = Object.keys(GROUPS).find((name) => name === address.get("status")) ?? "all";
  const search = h("input", { type: "search", placeholder: "Filter by title or id", "aria-label": "Filter missions" });
  const options = agents.map(({ name }) => new Option(name, name, false, name === address.get("agent")));
  const agent = h("select", { "aria-label": "Filter by agent" }, new Option("All agents", ""), ...options);
  agent.value = options.find((option) => option.defaultSelected)?.value ?? "";
  search.value = address.get("q") ?? "";
  focusOnSlash(search);

  const tabs = Object.keys(GROUPS).map((name) => {
    const tally = h("span", "tally");
    const node = button(words(name), () => {
      group = name;
      changed(onQuery);
    });
    node.append(tally);
    return { name, node, tally };
  });
  agent.addEventListener("change", () => changed(onQuery));
  search.addEventListener("input", () => changed(onText));

  /** @param {() => void} listener */
  function changed(listener) {
    const query = queryOf({ status: group === "all" ? "" : group, agent: agent.value, q: search.value });
    history.replaceState(null, "", query.size > 0 ? `/?${query}` : "/");
    listener();
  }

  const tabList = h(
    "div",
    { class: "tabs", role: "group", "aria-label": "Filter by status" },
    ...tabs.map((tab) => tab.node),
  );
  return {
    node: h("div", "filters", tabList, agent, search),
    query: () => queryOf({ status: GROUPS[group].join(","), agent: agent.value }),
    areSet: () => group !== "all" || agent.value !== "" || search.value !== "",

    /** @param {Snapshot} mission */
    admit(mission) {
      const text = [mission.title, mission.missionId, mission.agent, mission.threadId].join("\n").toLowerCase();
      return (
        (group === "all" || GROUPS[group].includes(mission.status)) &&
        (agent.value === "" || mission.agent === agent.value) &&
        text.includes(search.value.trim().toLowerCase())
      );
    },

    /** @param {Snapshot[]} missions */
    update(missions) {
      for (const { name, node, tally } of tabs) {
        node.ariaPressed = String(name === group);
        const total = COUNTED.includes(name)
          ? missions.filter(({ status }) => GROUPS[name].includes(status)).length
          : 0;
        setText(tally, total > 0 ? count(total) : "");
      }
    },
  };
}

/** @param {Record<string, string>} values */
const queryOf = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value !== ""));
