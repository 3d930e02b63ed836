import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { Mission, Server } from "../support/server.mjs";
import { until } from "../support/wait.mjs";
import { watchAgUi } from "./ag-ui-reader.mjs";
import { SDKS, userMessage } from "./ai-sdk-reader.mjs";
import { startUpstream } from "./upstreams/start.mjs";

// It works until it is answered.
const TRAINER = `
  [agents.trainer]
  description = "Trains the churn model"
  triggers = ["train", "fit a model"]
  command = ["sh", "-c", '''
    read -r mission
    echo '{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"Training. "}'
    echo '{"type":"input-requested","data":{"inputId":"go"}}'
    read -r answer
    echo '{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"Trained."}'
  ''']`;

const helper = await startUpstream("pydantic");
const server = await Server.start({ config: TRAINER });
const chatty = await Server.start({ config: `chat_agent = "helper"\n[agents.helper]\nurl = "${helper.url}"` });
after(() => Promise.all([server.stop(), chatty.stop(), helper.stop("SIGKILL")]));

const api = `${server.url}/agentic_generative_ui/`;

async function startTraining(sdk, text = "train", abortSignal = undefined) {
  const [chatId, chunks] = [crypto.randomUUID(), []];
  const reply = sdk.send(api, chatId, text, { chunks, abortSignal });
  await until("the trainer asks", () => chunks.some(({ type }) => type === "data-input-requested"));
  return { chatId, reply, mission: new Mission(server, chunks[0].messageId) };
}

for (const sdk of SDKS) {
  describe(sdk.name, () => {
    test("a request starts an ordinary mission, with its settings as params", async () => {
      const prompt = "Could you fit a model? epochs=3 name=churn";
      const { chatId, reply, mission } = await startTraining(sdk, prompt);
      assert.equal((await server.missionsOf(chatId))[0].id, mission.id);
      assert.deepEqual((await mission.events())[0].data.params, { epochs: 3, name: "churn", prompt });
      const onlooker = watchAgUi(mission);
      await mission.answer("go", true);
      const { outcome, text, missionId } = await reply;
      assert.deepEqual([outcome, text, missionId], ["finish", "Training. Trained.", mission.id]);
      assert.equal((await onlooker).outcome, "success");
    });

    for (const [slash, base] of Object.entries({ with: api, without: api.slice(0, -1) })) {
      test(`a chat that dropped its connection resumes, ${slash} the last slash`, async () => {
        const connection = new AbortController();
        const { chatId, reply, mission } = await startTraining(sdk, "train", connection.signal);
        connection.abort();
        await assert.rejects(reply);
        await mission.reaches({ viewers: 0, agentRunning: true });

        const resumed = sdk.resume(base, chatId);
        await mission.reaches({ viewers: 1 });
        await mission.answer("go", true);
        const { message, text } = await resumed;
        assert.deepEqual([message.id, text], [mission.id, "Training. Trained."]);
        assert.equal(await sdk.resume(base, chatId), null);
      });
    }

    test('a busy chat answers "status", starts nothing more, and obeys "stop"', async () => {
      const { chatId, reply, mission } = await startTraining(sdk);
      assert.match((await sdk.send(api, chatId, "What's the status?")).text, /paused/);
      assert.match((await sdk.send(api, chatId, "train")).text, /already/);
      assert.match((await sdk.send(api, chatId, "Please stop")).text, /aborted/);
      assert.equal((await reply).outcome, "abort");
      await mission.reaches({ status: "aborted", agentRunning: false });
      assert.equal((await server.missionsOf(chatId)).length, 1);
    });

    test("what asks for no single agent gets an answer and starts nothing", async () => {
      const chatId = crypto.randomUUID();
      for (const text of ["hello", "don't train", "What is trainer?", "restrained", "stop"]) {
        assert.match((await sdk.send(api, chatId, text)).text, /trainer: Trains the churn model/);
      }
      assert.match((await sdk.send(api, chatId, "train or evolve")).text, /evolve or trainer\?/);
      assert.deepEqual(await server.missionsOf(chatId), []);
    });

    test("the chat agent gets every other message, with the whole conversation", async () => {
      const say = (messages) => sdk.send(`${chatty.url}/agentic_generative_ui`, sdk.name, messages);
      const asked = userMessage("tool");
      const first = await say([asked]);
      assert.deepEqual(first.parts.find(({ type }) => type === "dynamic-tool").output, { topic: "titanic", rows: 891 });
      assert.equal((await say([asked, first.message, userMessage("recall")])).text, "tool / recall");
    });

    test("a message may have `content` in place of `parts`", async () => {
      const messages = [{ role: "user", content: "evolve generations=2 paceMs=0" }];
      assert.equal((await sdk.send(api, crypto.randomUUID(), messages)).text, "The mission completed.");
    });
  });
}
