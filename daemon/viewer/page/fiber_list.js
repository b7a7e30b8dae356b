// Which fibers have rows, and in what order. Under a fiber's own row comes one
// for each lane of its regions.

/** @import { Totals } from "./totals.js" */

/**
 * @param {ArrayLike<number>} keys
 * @returns {Uint32Array} Their indexes, greatest key first.
 */
function greatestFirst(keys) {
  // Sorting with a comparator takes ten times as long. Positive floats are in
  // the order of their bits, and browsers' arrays are little-endian.
  const pairs = new BigUint64Array(keys.length);
  const floats = new Float32Array(pairs.buffer);
  const words = new Uint32Array(pairs.buffer);
  for (let i = 0; i < keys.length; i++) {
    words[2 * i] = i;
    floats[2 * i + 1] = keys[i];
    words[2 * i + 1] = ~words[2 * i + 1];
  }
  pairs.sort();
  return new Uint32Array(keys.length).map((_, i) => words[2 * i]);
}

export class FiberList {
  /** @type {Map<string, Uint32Array>} */
  #orders = new Map();
  rows = 0;
  fibers = 0;

  /** @param {Totals} totals */
  constructor(totals) {
    const { fibers, regions } = totals.trace;
    this.totals = totals;
    this.lanes = new Int32Array(fibers.id.length);
    regions.row.forEach(
      (fiber, i) => (this.lanes[fiber] = regions.lane[i] + 1),
    );
    /** By row. */
    this.fiberAt = new Int32Array(
      this.lanes.reduce((sum, n) => sum + n + 1, 0),
    );
    /** By fiber: its own row, or -1. */
    this.rowOf = new Int32Array(fibers.id.length);
  }

  /**
   * @param {string} name "running", "runnable" or "age".
   * @returns {Uint32Array}
   */
  #order(name) {
    let order = this.#orders.get(name);
    if (order === undefined) {
      // The trace lists fibers as it meets them.
      order =
        name === "running" || name === "runnable"
          ? greatestFirst(this.totals[name])
          : new Uint32Array(this.rowOf.length).map((_, i) => i);
      this.#orders.set(name, order);
    }
    return order;
  }

  /**
   * @param {string} order
   * @param {[number, number]} times Only fibers that are seen then are listed.
   * @param {Uint8Array | undefined} wanted Likewise, by fiber.
   * @param {number} kept A fiber that is listed anyway, unless 0.
   */
  update(order, [from, to], wanted, kept) {
    const { begin, end } = this.totals;
    const { rowOf, fiberAt, lanes } = this;
    for (let fiber = 0; fiber < rowOf.length; fiber++) {
      const fits =
        begin[fiber] <= to && end[fiber] >= from && wanted?.[fiber] !== 0;
      rowOf[fiber] = fits || (fiber === kept && kept !== 0) ? 0 : -1;
    }
    let rows = 0;
    let listed = 0;
    const sorted = this.#order(order);
    for (let i = 0; i < sorted.length; i++) {
      const fiber = sorted[i];
      if (rowOf[fiber] < 0) continue;
      rowOf[fiber] = rows;
      if (fiber !== 0) listed++;
      for (let lane = lanes[fiber]; lane >= 0; lane--) fiberAt[rows++] = fiber;
    }
    this.rows = rows;
    this.fibers = listed;
  }
}
