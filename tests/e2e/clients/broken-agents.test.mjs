import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { Server } from "../support/server.mjs";
import { assistantText } from "./ag-ui-reader.mjs";
import { assertEndedAs, watchWithAll } from "./every-client.mjs";

const SECRET = "Bearer not-for-viewers";
const SSE = { "content-type": "text/event-stream" };
const HALF = 'data: {"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"Zoë"}\n\n';
const WHOLE = `${HALF}data: {"type":"RUN_FINISHED"}\n\n`;

const REPLIES = {
  guarded: (reply, { headers }) => reply.writeHead(headers.authorization === SECRET ? 200 : 401, SSE).end(WHOLE),
  crlf: (reply) => reply.writeHead(200, SSE).end(`\uFEFF${WHOLE.replaceAll("\n", "\r\n")}`),
  cr: (reply) => reply.writeHead(200, SSE).end(WHOLE.replaceAll("\n", "\r")),
  garbled: (reply) => reply.writeHead(200, SSE).end(`data: {oops\n\n: comment\n\n${WHOLE}`),
  echoing: (reply, { headers }) => reply.writeHead(403).end(`${headers.authorization} is not welcome`),
  page: (reply) => reply.writeHead(200, { "content-type": "text/html" }).end("<p>Hello"),
  truncated: (reply) => reply.writeHead(200, SSE).end(HALF),
  reset: (reply) => reply.writeHead(200, SSE).write(HALF, () => reply.destroy()),
  silent: (reply) => reply.writeHead(200, SSE).write(HALF),
};

const upstream = createServer((request, reply) => {
  request.resume().on("end", () => REPLIES[request.url.slice(1)](reply, request));
});
await once(upstream.listen(0, "127.0.0.1"), "listening");
const table = (name) => `
  [agents.${name}]
  url = "http://127.0.0.1:${upstream.address().port}/${name}"
  headers_env = { Authorization = "UPSTREAM_AUTH" }
  read_timeout_seconds = ${name === "silent" ? 1 : 60}`;
const config = Object.keys(REPLIES).map(table).join("");
const server = await Server.start({ config, env: { UPSTREAM_AUTH: SECRET } });
after(async () => {
  await server.stop();
  upstream.close().closeAllConnections();
});

for (const agent of ["guarded", "crlf", "cr", "garbled"]) {
  test(`a ${agent} reply completes for every client`, async () => {
    const views = await watchWithAll(await server.startMission({ agent })).finished;
    assertEndedAs("completed", views);
    assert.equal(assistantText(views.agUi), "Zoë");
  });
}

for (const [agent, cause, message] of [
  ["echoing", "agent_error", /HTTP 403/],
  ["page", "agent_error", /text\/html, which is not SSE/],
  ["truncated", "agent_lost", /without RUN_FINISHED or RUN_ERROR/],
  ["reset", "agent_lost", /ended early/],
  ["silent", "agent_lost", /ended early/],
]) {
  test(`the ${agent} reply fails for every client, says why, and shows no header`, async () => {
    const mission = await server.startMission({ agent });
    const views = await watchWithAll(mission).finished;
    assertEndedAs("failed", views);
    assert.equal(views.agUi.ending.code, cause);
    assert.match(views.agUi.ending.message, message);
    assert(!(JSON.stringify(await mission.events()) + server.log).includes(SECRET));
  });
}

test("an agent that has gone away fails for every client, as a refused connection", async (context) => {
  const gone = createServer();
  await once(gone.listen(0, "127.0.0.1"), "listening");
  const other = await Server.start({ config: `[agents.gone]\nurl = "http://127.0.0.1:${gone.address().port}/"` });
  context.after(() => other.stop());
  await once(gone.close(), "close");
  const views = await watchWithAll(await other.startMission({ agent: "gone" })).finished;
  assertEndedAs("failed", views);
  assert.match(views.agUi.ending.message, /cannot be reached.*refused/i);
});
