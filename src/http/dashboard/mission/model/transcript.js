// Streamed text and reasoning, joined into messages.

import { text } from "./values.js";

/**
 * @import { Fields } from "./values.js"
 * @typedef {{ role: string, text: string }} Message
 */

const MESSAGE_EVENT = /^(TEXT|REASONING)_MESSAGE_(START|CONTENT|CHUNK)$/;

export class Transcript {
  /** Those with text in them. @type {Message[]} */
  messages = [];
  /** @type {Map<string, Message>} */
  #byKey = new Map();
  /** A chunk without an id continues the previous message of its kind. @type {Record<string, string>} */
  #lastId = {};

  /** @type {(type: string, data: Fields) => void} */
  apply(type, data) {
    const [, kind, step] = MESSAGE_EVENT.exec(type) ?? [];
    if (!kind) return;
    this.#lastId[kind] = text(data.messageId) || this.#lastId[kind];
    const key = `${kind} ${this.#lastId[kind]}`;
    let message = this.#byKey.get(key);
    if (!message || step === "START") {
      message = { role: kind === "REASONING" ? "reasoning" : text(data.role) || "assistant", text: "" };
      this.#byKey.set(key, message);
    }
    const delta = text(data.delta);
    if (delta && !message.text) this.messages.push(message);
    message.text += delta;
  }
}
