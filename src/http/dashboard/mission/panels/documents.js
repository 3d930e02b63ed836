// The panels that show one JSON value: the result, the parameters and the state.

import { h, setText } from "../../ui/dom.js";
import { clip, count, counted, pretty, words } from "../../ui/format.js";
import { inline } from "../model/values.js";
import { facts, panel } from "./panel.js";

/**
 * @import { MissionModel } from "../model/mission.js"
 * @import { Fields } from "../model/values.js"
 * @typedef {{ seq: number, state: unknown, skipped: unknown[] }} FoldedState
 */

const MOST_FIELDS = 60;
/** The page's header says these already. */
const VERDICT = ["success", "status", "cause", "errorMessage", "abortedBy", "durationMs"];

/**
 * @param {string} title
 * @param {() => Fields | null} read
 * @param {{ label?: (name: string) => string, without?: string[] }} options
 */
function fieldsPanel(title, read, { label = String, without = [] } = {}) {
  const list = h("dl", "facts document");
  const { node, show } = panel(title, list);
  /** @type {Fields | null} */
  let drawn = null;
  function update() {
    if (read() === drawn) return;
    drawn = read();
    const given = Object.entries(drawn ?? {}).filter(([name, value]) => value !== null && !without.includes(name));
    const shown = given.slice(0, MOST_FIELDS);
    list.replaceChildren(...facts(shown.map(([name, value]) => [label(clip(name, 100)), clip(inline(value), 2000)])));
    show(given.length > 0, given.length > shown.length ? `${shown.length} of ${count(given.length)} fields` : "");
  }
  return { node, update };
}

/** @param {MissionModel} model */
export const resultPanel = (model) => fieldsPanel("Result", () => model.ending, { label: words, without: VERDICT });

/** @param {MissionModel} model */
export const paramsPanel = (model) => fieldsPanel("Parameters", () => model.params);

export function statePanel() {
  const json = h("pre", { class: "scroller", tabindex: 0 });
  const warning = h("p", "footnote");
  const { node, show } = panel("State", json, warning);
  /** @param {FoldedState} folded */
  function update({ seq, state, skipped }) {
    show(state !== null || skipped.length > 0, `as of event ${count(seq)}`);
    setText(json, pretty(state));
    setText(warning, skipped.length > 0 ? `${counted(skipped.length, "change")} did not apply.` : "");
  }
  return { node, update };
}
