import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Server } from "../support/server.mjs";
import { assistantText, newAgent, runAgent } from "./ag-ui-reader.mjs";
import { SDKS } from "./ai-sdk-reader.mjs";
import { newGate, startUpstream } from "./upstreams/start.mjs";

const [pydantic, langgraph] = await Promise.all(["pydantic", "langgraph"].map(startUpstream));
const URLS = { pydantic: `${pydantic.url}/`, langgraph: `${langgraph.url}/`, modern: `${langgraph.url}/modern` };
const tables = Object.entries(URLS).map(([name, url]) => `[agents.${name}]\nurl = "${url}"\n`);
const server = await Server.start({ config: tables.join("") });
after(() => Promise.all([server.stop(), pydantic.stop("SIGKILL"), langgraph.stop("SIGKILL")]));

const behindServer = (name) => `${server.url}/ag-ui/${name}`;

/** What a run leaves in the client, with its random ids numbered in their order of appearance. */
function comparable({ outcome, ending, messages, state, pendingInterrupts }) {
  const text = JSON.stringify({ outcome, error: ending.message, messages, state, pendingInterrupts });
  const randomId = /[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}/g;
  const ids = [...new Set(text.match(randomId))];
  return JSON.parse(text.replace(randomId, (id) => `id-${ids.indexOf(id)}`));
}

/** Has the same conversation directly and through the server, and returns the runs through the server. */
async function bothWays(name, prompt, converse) {
  const direct = await converse(newAgent(URLS[name], prompt));
  const agent = newAgent(behindServer(name), prompt);
  const relayed = await converse(agent);
  assert.deepEqual(relayed.map(comparable), direct.map(comparable));

  const missions = await server.missionsOf(agent.threadId);
  assert.equal(missions.length, relayed.length);
  for (const mission of missions) for (const sdk of SDKS) await sdk.watch(mission);
  return relayed;
}

const SCENARIOS = [
  ["pydantic", "text", { text: "Hello from pydantic-ai." }],
  ["pydantic", "reasoning", { text: "Decided." }],
  ["pydantic", "tool", { text: "891" }],
  ["pydantic", "state", { progress: 50 }],
  ["pydantic", "error", { outcome: "error", text: "About to fail." }],
  ...["langgraph", "modern"].flatMap((name) => [
    [name, "text", { text: "Hello from LangGraph.", progress: 100 }],
    [name, "tool", { text: "Hello from LangGraph.", progress: 100 }],
    [name, "error", { outcome: "error" }],
  ]),
  // By default, the adapter reports an interrupt as a success.
  ["langgraph", "interrupt", {}],
];

for (const [name, prompt, { outcome = "success", text = "", progress }] of SCENARIOS) {
  test(`${name}, ${prompt}: the same messages and state through the server as directly`, async () => {
    const [run] = await bothWays(name, prompt, async (agent) => [await runAgent(agent)]);
    assert.equal(run.outcome, outcome);
    assert(assistantText(run).includes(text));
    assert.equal(run.state.progress, progress);
  });
}

for (const [name, text] of [
  ["pydantic", "The tool said: submitted titanic"],
  ["modern", "Hello from LangGraph."],
]) {
  test(`${name}: an interrupt and its resume are the same through the server as directly`, async () => {
    const [asked, resumed] = await bothWays(name, "interrupt", async (agent) => {
      const first = await runAgent(agent);
      const answer = { interruptId: first.pendingInterrupts[0].id, status: "resolved", payload: { approved: true } };
      return [first, await runAgent(agent, { resume: [answer] })];
    });
    assert.deepEqual([asked.outcome, resumed.outcome, assistantText(resumed)], ["interrupt", "success", text]);
  });
}

test("pydantic: a tool of the client's own is left for the client to run", async () => {
  const tools = [{ name: "confirm", description: "Asks the user", parameters: { type: "object" } }];
  const [run] = await bothWays("pydantic", "frontend", async (agent) => [await runAgent(agent, { tools })]);
  assert.deepEqual(run.ending.outcome.pendingToolCallIds, ["call-1"]);
});

for (const [name, upstream, text] of [
  ["pydantic", pydantic, "Working. Done."],
  ["langgraph", langgraph, "Hello from LangGraph."],
]) {
  test(`${name}: a disconnect does not reach the agent, and the same run id attaches again`, async () => {
    const gate = newGate(upstream, server.folder);
    const leaver = newAgent(behindServer(name), gate.prompt);
    const left = leaver.runAgent({ runId: "run" });
    await gate.reached();
    const [mission] = await server.missionsOf(leaver.threadId);
    await mission.reaches({ viewers: 1 });
    leaver.abortRun();
    await left;
    await mission.reaches({ viewers: 0, status: "executing" });

    const back = runAgent(newAgent(behindServer(name), gate.prompt, { threadId: leaver.threadId }), { runId: "run" });
    await mission.reaches({ viewers: 1 });
    await gate.open();
    const run = await back;
    assert.deepEqual([run.outcome, assistantText(run), gate.runs()], ["success", text, 1]);
  });

  test(`${name}: an abort reaches the agent`, async () => {
    const gate = newGate(upstream, server.folder);
    const agent = newAgent(behindServer(name), gate.prompt);
    const running = runAgent(agent);
    await gate.reached();
    await server.call("POST", `/api/thread/${agent.threadId}/abort`);
    assert.equal((await running).outcome, "cancelled");
    await gate.requestClosed();
    // LangGraph lets a node that has begun run to its end.
    if (upstream === pydantic) await gate.cancelled();
    const [mission] = await server.missionsOf(agent.threadId);
    await mission.reaches({ status: "aborted", agentRunning: false });
  });
}

test("a new run on a busy thread aborts the old one", async () => {
  const gate = newGate(pydantic, server.folder);
  const agent = newAgent(behindServer("pydantic"), gate.prompt);
  const old = runAgent(agent);
  await gate.reached();
  const next = await runAgent(newAgent(behindServer("pydantic"), "text", { threadId: agent.threadId }));
  assert.deepEqual([(await old).outcome, next.outcome], ["cancelled", "success"]);
  await gate.cancelled();
});
