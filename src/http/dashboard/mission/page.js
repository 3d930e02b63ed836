// One mission, live. The panels come from its log; its status and its state are the server's own word.

import { get } from "../api/client.js";
import { refresher } from "../api/refresher.js";
import { follow } from "../api/stream.js";
import { h, oncePerFrame } from "../ui/dom.js";
import { showConnection, showPage, showProblem } from "../ui/shell.js";
import { isFinished } from "../ui/status.js";
import { actions } from "./actions.js";
import { header } from "./header.js";
import { MissionModel } from "./model/mission.js";
import { paramsPanel, resultPanel, statePanel } from "./panels/documents.js";
import { fitnessPanel } from "./panels/fitness.js";
import { logPanel } from "./panels/log.js";
import { checkpointsPanel, errorsPanel, memoryPanel, submissionsPanel } from "./panels/records.js";
import { messagesPanel, outputPanel } from "./panels/text.js";
import { timelinePanel } from "./panels/timeline.js";
import { questions } from "./questions.js";

/** @import { Session, Snapshot } from "../api/types.js" */

/** No event tells of a viewer who comes or goes. */
const POLL_MS = 2000;
const CHANGES_STATUS = /^(mission-|phase-|input-|STEP_)/;
const CHANGES_STATE = /^(state-|STATE_)/;

/**
 * @param {string} id
 * @param {Session} session
 * @param {AbortSignal} leaving
 */
export async function showMission(id, session, leaving) {
  const path = `/api/mission/${id}`;
  /** @type {Snapshot} */
  let mission = await get(`${path}/status`);
  const model = new MissionModel();
  const streaming = new AbortController();
  const invalidate = oncePerFrame(render);

  const refreshStatus = refresher(async () => {
    mission = await get(`${path}/status`);
    invalidate();
  }, giveUp);
  const refreshState = refresher(async () => state.update(await get(`${path}/state`)), giveUp);

  const controls = actions(id, session, refreshStatus);
  const head = header(mission, session, controls.node);
  const asked = questions(model, session, refreshStatus);
  const state = statePanel();
  const wide = [resultPanel, errorsPanel, fitnessPanel, messagesPanel, timelinePanel, outputPanel].map((create) =>
    create(model),
  );
  const narrow = [submissionsPanel, checkpointsPanel, memoryPanel, paramsPanel].map((create) => create(model));
  const log = logPanel(model);

  function render() {
    if (!head.node.isConnected) return;
    document.body.dataset.status = mission.status;
    head.update(mission, model.ending);
    controls.update(mission);
    asked.update(mission);
    for (const panel of [...wide, ...narrow, log]) panel.update();
  }

  const poll = setInterval(() => {
    if (isFinished(mission) && !mission.agentRunning) clearInterval(poll);
    else if (!document.hidden) refreshStatus();
  }, POLL_MS);

  function stop() {
    clearInterval(poll);
    streaming.abort();
  }

  /** @param {unknown} error */
  function giveUp(error) {
    stop();
    if (!leaving.aborted) showProblem(error);
  }

  const column = (/** @type {{ node: HTMLElement }[]} */ panels) =>
    h("div", "stack", ...panels.map(({ node }) => node));
  showPage(
    h("div", "stack", head.node, asked.node, h("div", "columns", column(wide), column([...narrow, state])), log.node),
  );
  render();
  leaving.addEventListener("abort", stop);
  addEventListener("resize", invalidate);
  setInterval(() => model.ending || invalidate(), 1000);

  await follow({
    signal: streaming.signal,
    path: () => `${path}/stream?after=${model.lastSeq}`,
    onConnection(connection) {
      showConnection(connection);
      if (connection === "live") refreshStatus();
    },
    onData(data) {
      const type = model.apply(data);
      const isNews = model.lastSeq > mission.lastSeq;
      if (isNews && (mission.status !== "executing" || CHANGES_STATUS.test(type))) refreshStatus();
      if (CHANGES_STATE.test(type)) refreshState();
      if (model.ending) {
        streaming.abort();
        showConnection("");
      }
      invalidate();
    },
  });
}
