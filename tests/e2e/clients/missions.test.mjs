import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Server } from "../support/server.mjs";
import { until } from "../support/wait.mjs";
import { assistantText } from "./ag-ui-reader.mjs";
import { assertEndedAs, end, STATUSES, watchWithAll } from "./every-client.mjs";

const server = await Server.start();
after(() => server.stop());

const TEXT = 'Zoë said "hi"\n\ndata: [DONE]\t👩‍🚀';
const call = { taskId: "load", toolCallId: "c" };
const STORY = [
  { type: "phase-start", data: { phase: "research" } },
  { type: "state-snapshot", data: { rows: 0 } },
  { type: "REASONING_START", messageId: "span" },
  { type: "REASONING_MESSAGE_START", messageId: "thought", role: "reasoning" },
  { type: "REASONING_MESSAGE_CONTENT", messageId: "thought", delta: "Count first." },
  { type: "TEXT_MESSAGE_START", messageId: "said" },
  { type: "TEXT_MESSAGE_CONTENT", messageId: "said", delta: TEXT },
  { type: "tool-start", data: { ...call, toolType: "memory", operation: "count" } },
  { type: "TOOL_CALL_START", toolCallId: "d", toolCallName: "lookup" },
  { type: "TOOL_CALL_ARGS", toolCallId: "d", delta: '{"topic":' },
  // Up to here, nothing has been closed.
  { type: "TOOL_CALL_ARGS", toolCallId: "d", delta: '"ships"}' },
  { type: "TOOL_CALL_END", toolCallId: "d" },
  { type: "TOOL_CALL_RESULT", messageId: "found", toolCallId: "d", content: "two" },
  { type: "tool-result", data: { ...call, result: { rows: 891 } } },
  { type: "STATE_DELTA", delta: [{ op: "replace", path: "/rows", value: 891 }] },
  { type: "REASONING_MESSAGE_END", messageId: "thought" },
  { type: "REASONING_END", messageId: "span" },
  { type: "TEXT_MESSAGE_END", messageId: "said" },
  { type: "phase-complete", data: { phase: "research", success: true } },
  { type: "my.own", data: { answer: null } },
];
const ALL_OPEN = STORY.slice(0, 10);

const toolParts = ({ parts }) => parts.filter(({ type }) => type === "dynamic-tool");

async function replay(events, status) {
  const mission = await server.startMission();
  if (events.length) await mission.emit(...events);
  await end(mission, status);
  const views = await watchWithAll(mission).finished;
  assertEndedAs(status, views);
  return { mission, ...views };
}

for (const status of STATUSES) {
  test(`${status}: a client that joins at any position sees what a replay shows`, async () => {
    const mission = await server.startMission();
    const audiences = [];
    for (const event of [...STORY, null]) {
      const audience = watchWithAll(mission);
      audiences.push(audience);
      await until("the new clients are reading", () => audience.seen.every((frames) => frames.length));
      await (event ? mission.emit(event) : end(mission, status));
    }
    const replayed = await watchWithAll(mission).finished;
    assertEndedAs(status, replayed);
    for (const { finished } of audiences) assert.deepEqual(await finished, replayed);
  });

  test(`${status}: the ending may come after any event`, async () => {
    for (let length = 0; length <= STORY.length; length++) await replay(STORY.slice(0, length), status);
  });
}

test("text reaches every client while its message is still open", async () => {
  const mission = await server.startMission();
  const { seen, finished } = watchWithAll(mission);
  await mission.reaches({ viewers: 4 });
  await mission.emit(...ALL_OPEN);
  await until("all have the text", () => seen.every((frames) => frames.some(({ delta }) => delta === TEXT)));
  await mission.abort();
  assertEndedAs("aborted", await finished);
});

test("the AG-UI client gets the text, steps, tools, state and result of both vocabularies", async () => {
  const { agUi } = await replay(STORY, "completed");
  const contents = (role) => agUi.messages.filter((message) => message.role === role).map(({ content }) => content);
  assert.equal(assistantText(agUi), TEXT);
  assert.deepEqual(contents("reasoning"), ["Count first."]);
  assert.deepEqual(contents("tool").sort(), ["two", '{"rows":891}']);
  assert.deepEqual(
    agUi.messages.flatMap(({ toolCalls = [] }) => toolCalls.map((made) => made.function)),
    [
      { name: "memory", arguments: '{"operation":"count"}' },
      { name: "lookup", arguments: '{"topic":"ships"}' },
    ],
  );
  assert.deepEqual(
    agUi.events.filter(({ stepName }) => stepName === "research").map(({ type }) => type),
    ["STEP_STARTED", "STEP_FINISHED"],
  );
  assert.deepEqual(agUi.events.find(({ name }) => name === "my.own").value, { answer: null });
  assert.deepEqual(agUi.state, { rows: 891 });
  assert.equal(agUi.result.score, 0.9);
});

test("the AI SDK gets text, reasoning, data, and tools that it is not asked to run", async () => {
  const { mission, sdks } = await replay(STORY, "completed");
  for (const view of sdks) {
    const part = (wanted) => view.parts.find(({ type }) => type === wanted);
    assert.equal(view.message.id, mission.id);
    assert.equal(view.text, TEXT);
    assert.equal(part("reasoning").text, "Count first.");
    assert.deepEqual(part("data-phase-start").data, { phase: "research" });
    assert.deepEqual(part("data-my.own").data, { answer: null });
    assert.deepEqual(
      toolParts(view).map(({ toolName, input, output }) => [toolName, input, output]),
      [
        ["memory", { operation: "count" }, { rows: 891 }],
        ["lookup", { topic: "ships" }, "two"],
      ],
    );
    const inputs = view.chunks.filter(({ type }) => type === "tool-input-available");
    assert.deepEqual(
      inputs.map(({ providerExecuted }) => providerExecuted),
      [true, true],
    );
  }
});

for (const status of ["aborted", "failed"]) {
  test(`${status} with text, reasoning, a step and tool calls open: all close, the calls as errors`, async () => {
    const { agUi, sdks } = await replay(ALL_OPEN, status);
    const types = agUi.events.map(({ type }) => type);
    for (const closer of ["TEXT_MESSAGE_END", "REASONING_MESSAGE_END", "REASONING_END", "STEP_FINISHED"]) {
      assert(types.includes(closer), `${closer} is missing`);
    }
    const results = agUi.messages.filter(({ role }) => role === "tool");
    assert.equal(results.length, 2);
    for (const { content } of results) assert.match(JSON.parse(content).error, new RegExp(status));
    for (const view of sdks) {
      assert.equal(view.text, TEXT);
      assert.deepEqual(
        toolParts(view).map(({ state }) => state),
        ["output-error", "output-error"],
      );
    }
  });
}

test("calls that share an id stay apart", async () => {
  const once = (result) => [STORY[7], { type: "tool-result", data: { ...call, result } }];
  const { agUi, sdks } = await replay([...once(1), ...once(2)], "completed");
  assert.equal(new Set(agUi.messages.map(({ toolCallId }) => toolCallId).filter(Boolean)).size, 2);
  for (const view of sdks) {
    assert.deepEqual(
      toolParts(view).map(({ output }) => output),
      [1, 2],
    );
  }
});

test("a mission with no text of its own tells a chat how it went", async () => {
  const lines = { completed: /completed/, failed: /failed: no disk/, aborted: /aborted: enough/ };
  for (const status of STATUSES) {
    for (const { text } of (await replay([], status)).sdks) assert.match(text, lines[status]);
  }
});

test("every client follows a real search to its formula", async () => {
  const mission = await server.startMission({ agent: "evolve", params: { paceMs: 0, generations: 5 } });
  const views = await watchWithAll(mission).finished;
  assertEndedAs("completed", views);
  assert.equal(views.agUi.result.formula, (await mission.status()).result.formula);
  assert.equal(views.agUi.events.filter(({ type }) => type === "STEP_FINISHED").length, 5);
});
