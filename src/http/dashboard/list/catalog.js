// The missions that the list knows of: pages from the server, kept current by its stream.

/** @import { Snapshot } from "../api/types.js" */

export class Catalog {
  /** @type {Map<string, Snapshot>} */
  #missions = new Map();
  /** A page that was under way during a deletion must not bring the mission back. */
  #deleted = new Set();

  /** @param {Snapshot | { missionId: string, deleted: true }} news */
  learn(news) {
    const id = news.missionId;
    if ("deleted" in news) {
      this.#deleted.add(id);
      this.#missions.delete(id);
    } else if (!this.#deleted.has(id) && news.lastSeq >= (this.#missions.get(id)?.lastSeq ?? 0)) {
      this.#missions.set(id, news);
    }
  }

  newestFirst() {
    const order = (/** @type {Snapshot} */ mission) => mission.createdAt + mission.missionId;
    return [...this.#missions.values()].sort((a, b) => (order(a) < order(b) ? 1 : -1));
  }
}
