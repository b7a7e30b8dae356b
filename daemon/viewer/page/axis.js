// The time axis, and above it an overview of the whole trace.

import { byId, freshContext } from "./dom.js";
import { ACCENT, GAP_COLOR, QUIET_INK, STATE_COLORS } from "./palette.js";
import { RUNNABLE, RUNNING } from "./trace.js";
import { timeWords } from "./words.js";

/** @import { Trace } from "./trace.js" */
/** @import { Viewport } from "./viewport.js" */

const BUCKETS = 600;

/**
 * @param {Trace} trace
 * @param {number} wanted A state.
 * @param {number} duration
 * @returns {Float64Array} The mean number of fibers in it, by bucket.
 */
function meanCounts({ spans: { begin, end, state } }, wanted, duration) {
  const counts = new Float64Array(BUCKETS + 1);
  // How many more spans than before reach past the end of each bucket.
  const changes = new Float64Array(BUCKETS + 1);
  const scale = BUCKETS / duration;
  for (let i = 0; i < state.length; i++) {
    if (state[i] !== wanted) continue;
    const from = Math.max(begin[i], 0) * scale;
    const to = end[i] * scale;
    changes[from | 0]++;
    changes[to | 0]--;
    counts[from | 0] -= from - (from | 0);
    counts[to | 0] += to - (to | 0);
  }
  let reaching = 0;
  return counts.map((part, i) => Math.max(part + (reaching += changes[i]), 0));
}

export class Axis {
  overview = byId("overview", HTMLCanvasElement);
  ruler = byId("axis", HTMLCanvasElement);

  /**
   * @param {Trace} trace
   * @param {Viewport} view
   */
  constructor(trace, view) {
    this.trace = trace;
    this.view = view;
    this.running = meanCounts(trace, RUNNING, view.duration);
    this.runnable = meanCounts(trace, RUNNABLE, view.duration);
  }

  /** @param {[number, number] | undefined} band A range that is being chosen. */
  draw(band) {
    const { view } = this;
    const context = freshContext(this.ruler);
    const { step, times } = view.ticks();
    context.fillStyle = QUIET_INK;
    for (const time of times) {
      const x = Math.floor(view.xOf(time));
      context.fillRect(x, 4, 1, 16);
      context.fillText(time ? timeWords(time, step) : "0", x + 5, 11);
    }
    this.#drawOverview(band ?? [view.begin, view.end]);
  }

  /** @param {[number, number]} times */
  #drawOverview([from, to]) {
    const context = freshContext(this.overview);
    const { clientWidth: width, clientHeight: height } = this.overview;
    const xOf = (/** @type {number} */ time) =>
      (time / this.view.duration) * width;
    const plot = (
      /** @type {Float64Array} */ counts,
      /** @type {number} */ full,
    ) => {
      context.beginPath();
      context.moveTo(-2, height);
      for (let i = 0; i < BUCKETS; i++) {
        const y = height - Math.min(counts[i] / full, 1) * (height - 15);
        context.lineTo((i * width) / BUCKETS, y);
        context.lineTo(((i + 1) * width) / BUCKETS, y);
      }
      context.lineTo(width + 2, height);
    };
    context.fillStyle = "#f4f6f9";
    context.fillRect(0, 0, width, height);
    plot(this.running, Math.max(this.trace.facts.procs[0], 1));
    context.fillStyle = `${STATE_COLORS[RUNNING]}70`;
    context.fill();
    const peak = Math.max(...this.runnable, 1);
    plot(this.runnable, peak);
    context.strokeStyle = "#e08a00";
    context.stroke();

    const { begin, end } = this.trace.gaps;
    context.beginPath();
    begin.forEach((time, i) => {
      context.rect(xOf(time), 0, Math.max(xOf(end[i] - time), 1), height);
    });
    context.fillStyle = GAP_COLOR;
    context.fill();
    context.fillStyle = QUIET_INK;
    context.fillText(
      `Whole trace: Ps in use (green), runnable fibers (orange, up to ${Math.ceil(peak)})`,
      6,
      8,
    );
    if (to - from >= this.view.duration) return;
    const wide = Math.max(xOf(to - from), 2);
    context.fillStyle = `${ACCENT}28`;
    context.strokeStyle = ACCENT;
    context.fillRect(xOf(from), 0, wide, height);
    context.strokeRect(xOf(from), 0.5, wide, height - 1);
  }
}
