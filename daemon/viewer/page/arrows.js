// Arrows from where a fiber was woken to where it then ran.

import { touching } from "./bars.js";
import { INK } from "./palette.js";
import { RUNNABLE } from "./trace.js";

/** @import { Pane } from "./pane.js" */
/** @import { Item, Trace } from "./trace.js" */

/** With more bars than this on a pane, arrows would hide them. */
const MOST_BARS = 250;
/** Nor could one tell where arrows to thinner bars point. */
const THINNEST_TARGET = 5;

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Pane} pane
 * @param {Trace} trace
 * @param {number} run A span that is `woken`.
 * @param {boolean} selected If not, both ends must be on the pane.
 */
function drawArrow(context, pane, { spans }, run, selected) {
  const [fromRow, toRow] = pane.section.wakeRows?.(run) ?? [-1, -1];
  if (fromRow < 0 || toRow < 0) return;
  const [y0, y1] = [pane.middleOf(fromRow), pane.middleOf(toRow)];
  if (!selected && (y0 < 0 || y0 > pane.canvas.clientHeight)) return;
  // Canvases draw far-off points badly.
  const near = (/** @type {number} */ n) => Math.max(Math.min(n, 2e4), -2e4);
  const x0 = near(pane.view.xOf(spans.begin[run - 1]));
  const x1 = near(pane.view.xOf(spans.begin[run]));
  if (fromRow === toRow && x1 - x0 < 6) return;
  // Within a row it arches over the bars.
  const bendX = (x0 + x1) / 2;
  const bendY =
    fromRow === toRow
      ? y0 - pane.section.rowHeight * 0.9
      : (near(y0) + near(y1)) / 2;
  const angle = Math.atan2(near(y1) - bendY, x1 - bendX);
  context.strokeStyle = context.fillStyle = selected ? INK : `${INK}a0`;
  context.lineWidth = selected ? 2 : 1;
  context.beginPath();
  context.moveTo(x0, near(y0));
  context.quadraticCurveTo(bendX, bendY, x1, near(y1));
  context.stroke();
  context.beginPath();
  context.arc(x0, y0, 2, 0, 2 * Math.PI);
  context.moveTo(x1, y1);
  for (const turn of [-0.45, 0.45]) {
    context.lineTo(
      x1 - 7 * Math.cos(angle + turn),
      y1 - 7 * Math.sin(angle + turn),
    );
  }
  context.fill();
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Pane} pane
 * @param {Trace} trace
 * @param {Item | undefined} selection
 */
export function drawArrows(context, pane, trace, selection) {
  const { begin, end, woken, state } = trace.spans;
  const runs = [];
  let bars = 0;
  for (const { main } of pane.shown) {
    if (main.bars.table !== "spans") continue;
    const [low, high] = touching(main, pane.view.begin, pane.view.end);
    bars += high - low;
    for (let i = low; i < high && bars <= MOST_BARS; i++) {
      const run = main.bars.indexAt(i);
      const pixels = pane.view.xOf(end[run]) - pane.view.xOf(begin[run]);
      if (woken[run] && pixels >= THINNEST_TARGET) runs.push(run);
    }
  }
  if (bars <= MOST_BARS) {
    for (const run of runs) drawArrow(context, pane, trace, run, false);
  }
  if (selection?.table !== "spans") return;
  const run = selection.index + Number(state[selection.index] === RUNNABLE);
  if (woken[run]) drawArrow(context, pane, trace, run, true);
}
