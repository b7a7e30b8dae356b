// Coloured stretches of time, in rows within which they do not overlap.

import { seek } from "./columns.js";

/** @import { Times } from "./columns.js" */
/** @import { Item } from "./trace.js" */
/** @import { Viewport } from "./viewport.js" */

/**
 * One row's part of a Bars.
 * @typedef {object} Slice
 * @property {Bars} bars
 * @property {[number, number]} range
 */

/** Running totals are kept for every this many bars. */
const BLOCK = 32;

export class Bars {
  /** @type {Float64Array | undefined} */
  #sums;

  /**
   * @param {object} source
   * @param {Item["table"]} source.table
   * @param {Times} source.times The table's.
   * @param {Int32Array} [source.order] The entries to use, if not all in turn.
   * @param {string[]} source.palette
   * @param {number} [source.faint] The colour that gives way to the others.
   * @param {(index: number) => number} source.color
   * @param {(index: number) => string} [source.label]
   */
  constructor({ table, times, order, palette, faint = -1, color, label }) {
    const count = order?.length ?? times.begin.length;
    this.table = table;
    this.order = order;
    this.palette = palette;
    this.faint = faint;
    this.label = label;
    this.begin = order ? new Float64Array(count) : times.begin;
    this.end = order ? new Float64Array(count) : times.end;
    this.color = new Uint8Array(count);
    for (let i = 0; i < count; i++) {
      const index = this.indexAt(i);
      this.color[i] = color(index);
      this.begin[i] = times.begin[index];
      this.end[i] = times.end[index];
    }
  }

  /**
   * @param {number} i
   * @returns {number} That bar's index in its table.
   */
  indexAt(i) {
    return this.order ? this.order[i] : i;
  }

  /** @returns {Float64Array} The time in each colour before each block. */
  #sum() {
    const colors = this.palette.length;
    const count = this.color.length;
    const sums = new Float64Array((Math.floor(count / BLOCK) + 1) * colors);
    // A million fibers' waits add up to more than a double holds exactly, but
    // only rows of many bars use these, and the error is a few nanoseconds.
    const total = new Float64Array(colors);
    for (let i = 0; i < count;) {
      total[this.color[i]] += this.end[i] - this.begin[i];
      if (++i % BLOCK === 0) sums.set(total, (i / BLOCK) * colors);
    }
    return sums;
  }

  /**
   * Sets `shares` to the time that some bars have in each colour. It takes
   * no longer for a million than for a hundred.
   * @param {number} low
   * @param {number} high
   * @param {Float64Array} shares
   */
  share(low, high, shares) {
    const { begin, end, color } = this;
    const colors = this.palette.length;
    for (let c = 0; c < colors; c++) shares[c] = 0;
    const first = Math.ceil(low / BLOCK);
    const last = Math.floor(high / BLOCK);
    if (first < last) {
      const sums = (this.#sums ??= this.#sum());
      for (let c = 0; c < colors; c++) {
        shares[c] = sums[last * colors + c] - sums[first * colors + c];
      }
      for (; low < first * BLOCK; low++)
        shares[color[low]] += end[low] - begin[low];
      low = last * BLOCK;
    }
    for (; low < high; low++) shares[color[low]] += end[low] - begin[low];
  }
}

/**
 * @param {Slice} slice
 * @param {number} begin
 * @param {number} end
 * @returns {[number, number]} The range of its bars that touch those times.
 */
export function touching({ bars, range: [low, high] }, begin, end) {
  const first = seek(bars.end, begin, low, high);
  return [first, seek(bars.begin, Math.floor(end) + 1, first, high)];
}

/**
 * The bar that a pointer at `x` means. A thin one need only be near.
 * @param {Slice} slice
 * @param {Viewport} view
 * @param {number} x
 * @returns {Item | undefined}
 */
export function pick(slice, view, x, reach = 3) {
  const { bars } = slice;
  const [low, high] = touching(
    slice,
    view.timeAt(x - reach),
    view.timeAt(x + reach),
  );
  const middle = seek(bars.end, view.timeAt(x), low, high);
  let best = -1;
  let least = Infinity;
  for (let i = Math.max(low, middle - 8); i < Math.min(high, middle + 8); i++) {
    const [left, right] = [view.xOf(bars.begin[i]), view.xOf(bars.end[i])];
    const away = Math.max(left - x, x - right, 0);
    const easy = right - left > 2 * reach || bars.color[i] === bars.faint;
    const cost = away + (easy ? reach : 0);
    if (cost < least) [best, least] = [i, cost];
  }
  return best < 0
    ? undefined
    : { table: bars.table, index: bars.indexAt(best) };
}

/**
 * @param {Slice} slice
 * @param {Item} item
 * @param {number} time When the item begins.
 * @returns {boolean}
 */
export function holds(slice, item, time) {
  if (slice.bars.table !== item.table) return false;
  const [low, high] = touching(slice, time, time);
  for (let i = low; i < high; i++) {
    if (slice.bars.indexAt(i) === item.index) return true;
  }
  return false;
}
