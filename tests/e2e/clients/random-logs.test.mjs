import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Server } from "../support/server.mjs";
import { assertEndedAs, watchWithAll } from "./every-client.mjs";
import { randomLog } from "./random-log.mjs";

const LOGS = Number(process.env.RANDOM_LOGS ?? 300);

const server = await Server.start();
after(() => server.stop());

/** What the clients have against this log, if anything. */
async function objection({ events, ending }) {
  const mission = await server.startMission();
  if (events.length) await mission.emit(...events);
  await (ending ? mission.emit(ending) : mission.abort());
  const { status } = await mission.status();
  try {
    assertEndedAs(status, await watchWithAll(mission).finished);
  } catch (error) {
    return error.message;
  }
}

/** Drops each event that the objection does not need. */
async function shrink({ events, ending }) {
  let needed = events;
  for (const event of events.toReversed()) {
    const fewer = needed.filter((other) => other !== event);
    if (await objection({ events: fewer, ending })) needed = fewer;
  }
  return { events: needed, ending };
}

test(`every client reads ${LOGS} random, ill-ordered and malformed logs to their true ending`, async () => {
  for (let seed = 1; seed <= LOGS; seed++) {
    const log = randomLog(seed);
    if (await objection(log)) {
      const smallest = await shrink(log);
      assert.fail(`seed ${seed}: ${JSON.stringify(smallest)}\n${await objection(smallest)}`);
    }
  }
});

const activity = (messageId) => ({ type: "ACTIVITY_SNAPSHOT", messageId, activityType: "plan", content: {} });
const listedActivity = (id) => ({ id, role: "activity", activityType: "plan", content: {} });
const activityDelta = (messageId, ...patch) => ({ type: "ACTIVITY_DELTA", messageId, activityType: "plan", patch });
const snapshot = (...messages) => ({ type: "MESSAGES_SNAPSHOT", messages });

// Too rare for a short random run to be sure of.
const RARE_LOGS = {
  "an activity delta that does not apply": [activity("a"), activityDelta("a", { op: "remove", path: "/x" })],
  "a subagent's arguments for a call whose parent is its reasoning": [
    { type: "REASONING_MESSAGE_CONTENT", subagentRunId: "s", messageId: "a", delta: "x" },
    { type: "TOOL_CALL_START", toolCallId: "c", toolCallName: "f", parentMessageId: "a" },
    { type: "TOOL_CALL_ARGS", subagentRunId: "s", toolCallId: "c", delta: "x" },
  ],
  "one id for an activity, a result and reasoning": [
    activity("a"),
    { type: "TOOL_CALL_RESULT", messageId: "a", toolCallId: "c", content: "x" },
    { type: "REASONING_MESSAGE_CHUNK", messageId: "a", delta: "x" },
  ],
  "a snapshot that lists an id twice": [
    snapshot(listedActivity("a"), { id: "a", role: "reasoning", content: "x" }),
    { type: "TEXT_MESSAGE_CHUNK", messageId: "a" },
  ],
  "a call that a snapshot has under another name": [
    snapshot({
      id: "a",
      role: "assistant",
      toolCalls: [{ id: "c", type: "function", function: { name: "f", arguments: "" } }],
    }),
    { type: "TOOL_CALL_START", toolCallId: "c", toolCallName: "g" },
  ],
  "a delta for an activity that a snapshot has replaced": [
    activity("a"),
    snapshot({ id: "a", role: "assistant" }, listedActivity("b")),
    activityDelta("a"),
  ],
  "a state delta under __proto__": [
    { type: "STATE_SNAPSHOT", snapshot: { ["__proto__"]: {} } },
    { type: "STATE_DELTA", delta: [{ op: "add", path: "/__proto__/x", value: 1 }] },
  ],
};

for (const [name, events] of Object.entries(RARE_LOGS)) {
  test(`every client reads ${name}`, async () => {
    assert.equal(await objection({ events, ending: null }), undefined);
  });
}
