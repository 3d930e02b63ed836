// The live list of missions.

import { get } from "../api/client.js";
import { mayStart } from "../api/permissions.js";
import { refresher } from "../api/refresher.js";
import { follow } from "../api/stream.js";
import { button, h, oncePerFrame, setChildren, setText } from "../ui/dom.js";
import { showConnection, showPage, showProblem } from "../ui/shell.js";
import { Catalog } from "./catalog.js";
import { filters } from "./filters.js";
import { headings, missionRow } from "./row.js";
import { openStartForm } from "./start-form.js";

/** @import { Agent, Session, Snapshot } from "../api/types.js" */

const PAGE = 100;

/**
 * @param {Session} session
 * @param {AbortSignal} signal
 */
export async function showList(session, signal) {
  /** @type {{ agents: Agent[] }} */
  const { agents } = await get("/api/agents");
  let catalog = new Catalog();
  /** What is on screen. It trails `catalog` after a reconnection, until that has been filled. @type {Catalog | null} */
  let shown = null;
  /** How far the server's pages have been read into `catalog`. */
  let paging = { pages: 0, cursor: "", exhausted: false };
  let pagesWanted = 1;
  /** @type {Map<string, ReturnType<typeof missionRow>>} */
  let rows = new Map();

  const invalidate = oncePerFrame(render);
  const load = refresher(loadPages, (error) => signal.aborted || showProblem(error));
  const filter = filters(agents, { onQuery: reload, onText: invalidate });
  const body = h("tbody");
  const table = h("table", { class: "missions", hidden: true }, h("thead", {}, headings()), body);
  const [blankTitle, blankAdvice] = [h("h2"), h("p")];
  const blank = h("div", { class: "blank", hidden: true }, blankTitle, blankAdvice);
  const older = button("Load older missions", loadOlder, "older");
  older.hidden = true;

  async function loadPages() {
    const [target, read] = [catalog, paging];
    while (read === paging && read.pages < pagesWanted && !read.exhausted) {
      const query = filter.query();
      query.set("limit", String(PAGE));
      if (read.cursor) query.set("cursor", read.cursor);
      /** @type {{ missions: Snapshot[], next: string | null }} */
      const { missions, next } = await get(`/api/missions?${query}`);
      for (const mission of missions) target.learn(mission);
      Object.assign(read, { pages: read.pages + 1, cursor: next ?? "", exhausted: next === null });
      shown = target;
    }
    invalidate();
  }

  function reload() {
    paging = { pages: 0, cursor: "", exhausted: false };
    load();
    invalidate();
  }

  function loadOlder() {
    pagesWanted++;
    load();
  }

  function render() {
    const known = shown?.newestFirst() ?? [];
    filter.update(known);
    const admitted = known.filter(filter.admit);
    const visible = admitted.slice(0, pagesWanted * PAGE);
    rows = new Map(visible.map((mission) => [mission.missionId, rows.get(mission.missionId) ?? missionRow(mission)]));
    for (const mission of visible) rows.get(mission.missionId)?.update(mission);
    setChildren(
      body,
      [...rows.values()].map((row) => row.node),
    );

    const loaded = paging.pages > 0;
    table.hidden = visible.length === 0;
    blank.hidden = !loaded || visible.length > 0;
    older.hidden = !loaded || (paging.exhausted && visible.length === admitted.length);
    const advice = paging.exhausted ? "Try another filter." : "Older missions have not been searched yet.";
    setText(blankTitle, filter.areSet() ? "No mission matches" : "No missions yet");
    setText(blankAdvice, filter.areSet() ? advice : "A mission appears here as soon as it starts.");
  }

  const start = mayStart(session) && agents.length > 0 && button("New mission", () => openStartForm(agents), "primary");
  showPage(h("div", "page-head", h("h1", {}, "Missions"), start), filter.node, h("div", "card", table, blank, older));
  setInterval(invalidate, 1000);

  await follow({
    signal,
    path: () => "/api/missions/stream",
    onConnection(state) {
      showConnection(state);
      if (state !== "live") return;
      // The stream has no cursor: what ended or was deleted in the gap is found by reading the list again.
      catalog = new Catalog();
      reload();
    },
    onData(data) {
      catalog.learn(JSON.parse(data));
      invalidate();
    },
  });
}
