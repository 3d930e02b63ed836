// The SDK takes a truncated stream, or a part left open, for a success. Here both are failures.
import assert from "node:assert/strict";
import * as ai5 from "ai5";
import * as ai6 from "ai6";
import * as ai7 from "ai7";

const ENDINGS = ["finish", "abort", "error"];

export function userMessage(text) {
  return { id: crypto.randomUUID(), role: "user", parts: [{ type: "text", text }] };
}

export function textOf({ parts }) {
  return parts.map((part) => (part.type === "text" ? part.text : "")).join("");
}

/** In each method, `chunks` fills as they arrive. */
class Sdk {
  #ai;

  constructor(name, ai) {
    this.name = name;
    this.#ai = ai;
  }

  watch(mission, chunks) {
    const url = mission.streamUrl("ai-sdk");
    return this.#read({ api: url, url, chunks }, (transport) => transport.reconnectToStream({ chatId: "unused" }));
  }

  /** `said` is a message's text, or a whole conversation. */
  send(api, chatId, said, { chunks, abortSignal } = {}) {
    const messages = Array.isArray(said) ? said : [userMessage(said)];
    const request = { chatId, trigger: "submit-message", messages, abortSignal };
    return this.#read({ api, chunks }, (transport) => transport.sendMessages(request));
  }

  /** Null if there is nothing to resume. */
  resume(api, chatId, chunks) {
    return this.#read({ api, chunks }, (transport) => transport.reconnectToStream({ chatId }));
  }

  async #read({ api, url, chunks = [] }, open) {
    let headers;
    async function noteHeaders(target, init) {
      const response = await fetch(url ?? target, init);
      headers = response.headers;
      return response;
    }
    const source = await open(new this.#ai.DefaultChatTransport({ api, fetch: noteHeaders }));
    if (!source) return null;
    assert.equal(headers.get("x-vercel-ai-ui-message-stream"), "v1");

    function transform(chunk, controller) {
      chunks.push(structuredClone(chunk));
      controller.enqueue(chunk);
    }
    const stream = source.pipeThrough(new TransformStream({ transform }));
    const errors = [];
    const onError = (error) => errors.push(error.message);
    let message;
    for await (const newest of this.#ai.readUIMessageStream({ stream, onError })) message = newest;

    const ending = chunks.at(-1);
    assert.deepEqual(errors, ending?.type === "error" ? [ending.errorText] : [], `${this.name} refused the stream`);
    assert.deepEqual(chunks[0], { type: "start", messageId: message.id });
    assert.deepEqual(
      chunks.filter(({ type }) => ENDINGS.includes(type)),
      [ending],
    );
    // Only a mission that completed may leave a call without its result.
    const unfinished = ["streaming", "input-streaming", ...(ending.type === "finish" ? [] : ["input-available"])];
    assert.deepEqual(
      message.parts.filter(({ state }) => unfinished.includes(state)),
      [],
    );
    const [text, missionId] = [textOf(message), headers.get("x-mission-id")];
    assert.notEqual(text, "", "the chat is blank");
    return { outcome: ending.type, ending, chunks, message, parts: message.parts, text, missionId };
  }
}

export const SDKS = [new Sdk("ai5", ai5), new Sdk("ai6", ai6), new Sdk("ai7", ai7)];
