// The stock client takes a truncated stream for a success and only warns of what it drops. Here both are failures.
import assert from "node:assert/strict";
import { HttpAgent } from "@ag-ui/client";

const warnings = [];
delete process.env.SUPPRESS_TRANSFORMATION_WARNINGS;
console.warn = (...words) => warnings.push(words.join(" "));

export function newAgent(url, prompt, options) {
  return new HttpAgent({ url, initialMessages: [{ id: "asked", role: "user", content: prompt }], ...options });
}

/** One run of an HttpAgent. `events` fills as they arrive. */
export async function runAgent(agent, parameters = {}, events = []) {
  const { result } = await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
  assert.deepEqual(warnings.splice(0), [], "the AG-UI client warned");

  const [start, ending] = [events[0], events.at(-1)];
  assert.equal(start?.type, "RUN_STARTED");
  assert.deepEqual(
    events.filter(({ type }) => type.startsWith("RUN_")),
    [start, ending],
  );
  if (ending.type !== "RUN_ERROR") {
    assert.deepEqual([ending.type, ending.threadId, ending.runId], ["RUN_FINISHED", start.threadId, start.runId]);
  }
  const outcome = ending.type === "RUN_ERROR" ? "error" : (ending.outcome?.type ?? "success");
  const { messages, state, pendingInterrupts } = agent;
  return { outcome, ending, result, events, ...structuredClone({ messages, state, pendingInterrupts }) };
}

export function watchAgUi(mission, events) {
  async function get(url, { signal }) {
    const response = await fetch(url, { signal });
    assert.match(response.headers.get("content-type"), /^text\/event-stream/);
    return response;
  }
  return runAgent(new HttpAgent({ url: mission.streamUrl("ag-ui"), fetch: get }), {}, events);
}

export function assistantText({ messages }) {
  return messages.map(({ role, content }) => (role === "assistant" && content) || "").join("");
}
