// Sums over the whole trace, by fiber and by spawn site.

import { SITE_COLORS } from "./palette.js";
import { RUNNABLE, RUNNING, USES } from "./trace.js";

/** @import { Item, Trace } from "./trace.js" */

/**
 * @typedef {object} SiteTotal
 * @property {number} site
 * @property {number} fibers
 * @property {number} name That all its fibers go by, if any.
 * @property {number[]} uses Nanoseconds, by a span's use.
 * @property {number} worst The longest that one was runnable.
 * @property {number} worstSpan
 */

export class Totals {
  /** @param {Trace} trace */
  constructor(trace) {
    const count = trace.fibers.id.length;
    this.trace = trace;
    /** When each fiber is first and last seen. */
    this.begin = new Float64Array(count).fill(Infinity);
    this.end = new Float64Array(count).fill(-Infinity);
    this.running = new Float64Array(count);
    this.runnable = new Float64Array(count);
    /** @type {SiteTotal[]} */
    this.sites = Array.from(trace.sites.label, (_, site) => ({
      site,
      fibers: 0,
      name: 0,
      uses: USES.map(() => 0),
      worst: 0,
      worstSpan: -1,
    }));
    this.#addFibers();
    this.#addSpans();

    /** Each site's index into SITE_COLORS. */
    this.siteColor = new Uint8Array(this.sites.length).fill(
      SITE_COLORS.length - 1,
    );
    /** The sites that have colours of their own. */
    this.leaders = this.sites
      .filter(({ uses }) => uses[0] > 0)
      .sort((a, b) => b.uses[0] - a.uses[0])
      .slice(0, SITE_COLORS.length - 1)
      .map(({ site }) => site);
    this.leaders.forEach((site, rank) => (this.siteColor[site] = rank));
  }

  #addFibers() {
    const { fibers, spans, regions, logs } = this.trace;
    for (let fiber = 1; fiber < fibers.id.length; fiber++) {
      const total = this.sites[fibers.site[fiber]];
      const name = fibers.name[fiber];
      total.name = total.fibers++ === 0 || name === total.name ? name : 0;
    }
    for (const { row, begin, end } of [spans, regions, logs]) {
      for (let i = 0; i < row.length; i++) {
        this.begin[row[i]] = Math.min(this.begin[row[i]], begin[i]);
        this.end[row[i]] = Math.max(this.end[row[i]], end[i]);
      }
    }
  }

  #addSpans() {
    const { row, begin, end, state, use } = this.trace.spans;
    for (let i = 0; i < row.length; i++) {
      const total = this.sites[this.trace.fibers.site[row[i]]];
      const within = end[i] - Math.max(begin[i], 0);
      total.uses[use[i]] += within;
      if (state[i] === RUNNING) this.running[row[i]] += within;
      if (state[i] !== RUNNABLE) continue;
      this.runnable[row[i]] += within;
      if (end[i] - begin[i] > total.worst) {
        total.worst = end[i] - begin[i];
        total.worstSpan = i;
      }
    }
  }

  /**
   * @param {number} site
   * @returns {string}
   */
  colorOf(site) {
    return SITE_COLORS[this.siteColor[site]];
  }

  /**
   * @param {Item} item
   * @returns {[number, number]}
   */
  timesOf({ table, index }) {
    const { begin, end } = table === "fibers" ? this : this.trace[table];
    return begin[index] > end[index] ? [0, 0] : [begin[index], end[index]];
  }
}
