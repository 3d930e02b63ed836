import assert from "node:assert/strict";
import { watchAgUi } from "./ag-ui-reader.mjs";
import { SDKS } from "./ai-sdk-reader.mjs";

/** What each status is called by AG-UI, and by the AI SDK. */
const OUTCOMES = { completed: ["success", "finish"], failed: ["error", "error"], aborted: ["cancelled", "abort"] };

export const STATUSES = Object.keys(OUTCOMES);

/** Attaches all four clients. `seen` has the frames that each has read so far. */
export function watchWithAll(mission) {
  const seen = [[], ...SDKS.map(() => [])];
  const views = [watchAgUi(mission, seen[0]), ...SDKS.map((sdk, index) => sdk.watch(mission, seen[index + 1]))];
  return { seen, finished: Promise.all(views).then(([agUi, ...sdks]) => ({ agUi, sdks })) };
}

export function end(mission, status) {
  if (status === "aborted") return mission.abort("enough");
  const data = status === "completed" ? { success: true, score: 0.9 } : { success: false, errorMessage: "no disk" };
  return mission.emit({ type: "mission-complete", data });
}

export function assertEndedAs(status, { agUi, sdks }) {
  assert.equal(agUi.outcome, OUTCOMES[status][0]);
  for (const { outcome, parts } of sdks) {
    assert.equal(outcome, OUTCOMES[status][1]);
    assert.equal(parts.findLast(({ type }) => type === "data-mission-complete").data.status, status);
  }
}
