// A form for each question that awaits an answer.

import { post } from "../api/client.js";
import { maySteer } from "../api/permissions.js";
import { h, setChildren } from "../ui/dom.js";
import { field, form } from "../ui/form.js";
import { clip } from "../ui/format.js";
import { isFinished } from "../ui/status.js";
import { parsed } from "./model/values.js";

/**
 * @import { Session, Snapshot } from "../api/types.js"
 * @import { MissionModel } from "./model/mission.js"
 */

/** The oldest ones. Each answer makes room for the next. */
const SHOWN = 10;

/**
 * @param {MissionModel} model
 * @param {Session} session
 * @param {() => void} onChange
 */
export function questions(model, session, onChange) {
  const node = h("div", "stack");
  /** @type {Map<string, HTMLElement>} */
  let cards = new Map();

  /** @type {(mission: Snapshot, inputId: string) => HTMLElement} */
  function card(mission, inputId) {
    const answer = h("input", { required: true, autocomplete: "off" });
    const reply = form({
      fields: [field("Answer", answer, "true, 42 and other JSON is sent as JSON. Anything else is sent as text.")],
      action: "Send answer",
      async submit() {
        const value = parsed(answer.value) === undefined ? JSON.stringify(answer.value) : answer.value;
        await post(
          `/api/mission/${mission.missionId}/input`,
          `{"inputId":${JSON.stringify(inputId)},"value":${value}}`,
        );
        onChange();
      },
    });
    return h(
      "section",
      { class: "notice question", "data-state": "paused", "aria-label": "Question" },
      h("h2", {}, "The agent is waiting for an answer"),
      h("p", "prompt", clip(model.prompts.get(inputId) || inputId)),
      maySteer(session, mission) ? reply : h("p", "muted", "An operator can answer it."),
    );
  }

  /** @param {Snapshot} mission */
  function update(mission) {
    const open = isFinished(mission) ? [] : mission.openInputs.filter((id) => model.prompts.has(id)).slice(0, SHOWN);
    cards = new Map(open.map((id) => [id, cards.get(id) ?? card(mission, id)]));
    setChildren(node, [...cards.values()]);
  }
  return { node, update };
}
