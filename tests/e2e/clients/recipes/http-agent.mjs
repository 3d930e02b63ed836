import { HttpAgent } from "@ag-ui/client";

export function ask(server, threadId, runId, question) {
  const asked = [{ id: `${runId}-question`, role: "user", content: question }];
  const agent = new HttpAgent({ url: `${server}/ag-ui/helper`, threadId });
  return {
    agent,
    // Starts the run, or attaches to it. The replay is whole, so drop what an earlier connection left.
    follow() {
      agent.setMessages(asked);
      return agent.runAgent({ runId });
    },
    stop: () => fetch(`${server}/api/thread/${encodeURIComponent(threadId)}/abort`, { method: "POST" }),
  };
}
