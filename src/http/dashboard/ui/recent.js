import { button, h, setChildren, setText } from "./dom.js";
import { count } from "./format.js";

/** @typedef {{ node: HTMLElement, update?: () => void }} View */

const STEP = 50;

/**
 * Shows the end of a list that may grow without bound, and earlier items on request.
 * @template {object} Item
 * @param {number} limit
 * @param {(item: Item) => View} createView
 */
export function recent(limit, createView) {
  /** @type {Map<Item, View>} */
  let views = new Map();
  /** @type {Item[]} */
  let items = [];
  let shown = limit;
  const node = h("div", "recent");
  const earlier = button("", showEarlier, "earlier");

  function showEarlier() {
    shown += STEP;
    update(items);
  }

  /** @param {Item[]} all */
  function update(all) {
    items = all;
    views = new Map(all.slice(-shown).map((item) => [item, views.get(item) ?? createView(item)]));
    for (const view of views.values()) view.update?.();
    const nodes = [...views.values()].map((view) => view.node);
    const left = all.length - views.size;
    setText(earlier, left > STEP ? `Show ${STEP} of ${count(left)} earlier` : `Show ${left} earlier`);
    setChildren(node, left > 0 ? [earlier, ...nodes] : nodes);
  }

  return { node, update };
}
