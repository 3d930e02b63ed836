import { post } from "../api/client.js";
import { h } from "../ui/dom.js";
import { field, openDialog } from "../ui/form.js";

/** @import { Agent } from "../api/types.js" */

/** @param {Agent[]} agents */
export function openStartForm(agents) {
  const agent = h("select", {}, ...agents.map(({ name }) => new Option(name, name)));
  const description = h("span");
  const title = h("input", { placeholder: "Optional", autocomplete: "off" });
  const params = h("textarea", { class: "mono", rows: 5, placeholder: "{}", spellcheck: "false" });
  const describe = () => description.replaceChildren(agents[agent.selectedIndex]?.description ?? "");
  agent.addEventListener("change", describe);
  describe();

  // Sending the same form again after a lost answer must not start a second mission.
  let attempt = { body: "", key: "" };
  openDialog("Start a mission", {
    fields: [field("Agent", agent, description), field("Title", title), field("Parameters", params, "A JSON object.")],
    action: "Start",
    async submit() {
      const names = JSON.stringify({ agent: agent.value, title: title.value.trim() || undefined });
      const body = `${names.slice(0, -1)},"params":${checkedObject(params.value.trim() || "{}")}}`;
      if (body !== attempt.body) attempt = { body, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
      const { missionId } = await post("/api/mission/start", body, { "idempotency-key": attempt.key });
      location.assign(`/mission/${missionId}`);
    },
  });
}

/**
 * Returns the text itself, since parsing would round a long number such as a seed.
 * @param {string} text
 */
function checkedObject(text) {
  try {
    JSON.parse(text);
  } catch (cause) {
    throw new SyntaxError(`The parameters are not JSON: ${cause instanceof Error ? cause.message : cause}`);
  }
  if (!text.startsWith("{")) throw new TypeError('The parameters must be a JSON object, such as {"seed": 7}.');
  return text;
}
