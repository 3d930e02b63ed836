// What the agent says: its streamed messages, and the lines that it prints.

import { h, setText } from "../../ui/dom.js";
import { clip, count, counted, words } from "../../ui/format.js";
import { recent } from "../../ui/recent.js";
import { keepingEnd, panel } from "./panel.js";

/**
 * @import { MissionModel } from "../model/mission.js"
 * @import { Message } from "../model/transcript.js"
 */

const MESSAGE_CHARACTERS = 20_000;

/** @param {MissionModel} model */
export function messagesPanel(model) {
  const list = recent(30, messageView);
  const box = h("div", { class: "scroller messages", tabindex: 0 }, list.node);
  const { node, show } = panel("Messages", box);
  function update() {
    const { messages } = model.transcript;
    show(messages.length > 0, counted(messages.length, "message"));
    if (messages.length > 0) keepingEnd(box, () => list.update(messages));
  }
  return { node, update };
}

/** @param {Message} message */
function messageView(message) {
  const body = h("p");
  const role = h("span", "role", words(clip(message.role, 40)));
  return {
    node: h("div", message.role === "reasoning" ? "message reasoning" : "message", role, body),
    update() {
      // The end is what moves, so that is the part of an overlong message to keep.
      const cut = message.text.length - MESSAGE_CHARACTERS;
      setText(body, cut > 0 ? `(${count(cut)} earlier characters) …${message.text.slice(cut)}` : message.text);
    },
  };
}

/** @param {MissionModel} model */
export function outputPanel(model) {
  const list = recent(100, (/** @type {MissionModel["output"][number]} */ { level, message }) => ({
    node: h("div", { "data-level": level.slice(0, 10).toLowerCase() }, clip(message, 2000)),
  }));
  const box = h("div", { class: "scroller output", tabindex: 0 }, list.node);
  const { node, show } = panel("Output", box);
  function update() {
    show(model.output.length > 0, counted(model.output.length, "line"));
    if (model.output.length > 0) keepingEnd(box, () => list.update(model.output));
  }
  return { node, update };
}
