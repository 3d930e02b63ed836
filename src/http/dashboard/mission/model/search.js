/** @import { Entry } from "./mission.js" */

const ENTRIES_PER_STEP = 20_000;

/** A search of a growing log, done a step at a time so that typing never waits for it. */
export class Search {
  /** @type {Entry[]} */
  matches = [];
  #scanned = 0;
  #entries;
  #patterns;

  /**
   * @param {Entry[]} entries
   * @param {string} query words that must all occur, in any letter case
   */
  constructor(entries, query) {
    this.#entries = entries;
    const terms = query.split(/\s+/).filter(Boolean);
    this.#patterns = terms.map((term) => new RegExp(term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i"));
    if (terms.length === 0) this.matches = entries;
  }

  get isFiltering() {
    return this.#patterns.length > 0;
  }

  /** @returns {boolean} whether it has caught up with the log */
  advance() {
    if (!this.isFiltering) return true;
    const end = Math.min(this.#entries.length, this.#scanned + ENTRIES_PER_STEP);
    for (; this.#scanned < end; this.#scanned++) {
      const entry = this.#entries[this.#scanned];
      if (this.#patterns.every((term) => term.test(entry.type) || term.test(entry.summary))) this.matches.push(entry);
    }
    return end === this.#entries.length;
  }
}
