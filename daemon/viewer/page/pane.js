// One scrolling list of rows. Only those on the screen exist.

import { drawArrows } from "./arrows.js";
import { holds, pick } from "./bars.js";
import { button, freshContext, make, swatch } from "./dom.js";
import { Painter, drawMarks } from "./painter.js";
import { ACCENT, GAP_COLOR, INK, QUIET_INK } from "./palette.js";
import { fiberOf } from "./trace.js";
import { GUTTER, SCROLLBAR } from "./viewport.js";
import { shorten } from "./words.js";

/** @import { Slice } from "./bars.js" */
/** @import { Totals } from "./totals.js" */
/** @import { Item } from "./trace.js" */
/** @import { Viewport } from "./viewport.js" */

/**
 * @typedef {object} Row
 * @property {string} label
 * @property {string} [note]
 * @property {string} [color]
 * @property {number} [fiber] That a click on the label selects.
 * @property {number} [proc]
 * @property {Slice} main
 * @property {Slice} [strip] Thin, under the main bars.
 * @property {Slice} [marks] Instants, over them.
 */

/**
 * @typedef {object} Section
 * @property {string} id
 * @property {() => string} title
 * @property {string[][]} legend Each entry is a colour, words and maybe a glyph.
 * @property {number} weight Its claim on the height that there is.
 * @property {boolean} [fills] Whether it takes height that it has no rows for.
 * @property {number} rowHeight
 * @property {[number, number]} bar The main bars' top and height in a row.
 * @property {() => number} count
 * @property {(row: number) => Row} row
 * @property {(item: Item) => number} rowOf Or -1.
 * @property {(run: number) => [number, number]} [wakeRows] Of an arrow's ends.
 */

const HEAD_HEIGHT = 24;
const STRIP_HEIGHT = 4;
const SHORTEST_THUMB = 24;

export class Pane {
  /** In pixels. */
  scroll = 0;
  open = true;
  /** @type {(Row & {top: number})[]} */
  shown = [];
  canvas = make("canvas", "");

  /**
   * @param {Section} section
   * @param {Totals} totals
   * @param {Viewport} view
   * @param {() => void} redraw
   */
  constructor(section, totals, view, redraw) {
    this.section = section;
    this.totals = totals;
    this.view = view;
    this.redraw = redraw;
    this.painter = new Painter(view);
    this.toggle = button("", () => {
      this.open = !this.open;
      this.fit();
    });
    const legend = section.legend.map(([color, words, glyph]) => {
      const key = glyph ? make("span", "", `${glyph} `) : swatch(color);
      key.style.color = color;
      return make("span", "", key, words);
    });
    this.head = make(
      "div",
      "head",
      this.toggle,
      make("span", "legend", ...legend),
    );
    this.element = make("section", "pane", this.head, this.canvas);
    this.element.id = section.id;
    this.fit();
  }

  /** @returns {number} The height of all its rows. */
  get extent() {
    return this.section.count() * this.section.rowHeight + 2;
  }

  /** Claims its share of the height, and no more than its rows need. */
  fit() {
    const { weight, fills, rowHeight, title } = this.section;
    const rows = this.open ? Math.min(this.extent, 1e4) : 0;
    Object.assign(this.element.style, {
      flex: `${weight} 1 0`,
      minHeight: `${HEAD_HEIGHT + Math.min(rows, 2 * rowHeight + 2)}px`,
      maxHeight: fills && this.open ? "" : `${HEAD_HEIGHT + rows}px`,
    });
    this.canvas.hidden = !this.open;
    this.toggle.textContent = title();
    this.toggle.setAttribute("aria-expanded", String(this.open));
    this.scrollTo(this.scroll);
  }

  /** @param {number} scroll */
  scrollTo(scroll) {
    const most = this.extent - this.canvas.clientHeight;
    this.scroll = Math.round(Math.max(Math.min(scroll, most), 0));
    this.redraw();
  }

  /** @param {number} y Where the middle of the scrollbar's thumb goes. */
  dragThumb(y) {
    const height = this.canvas.clientHeight;
    const thumb = this.#thumb();
    if (thumb >= height) return;
    this.scrollTo(
      ((y - thumb / 2) / (height - thumb)) * (this.extent - height),
    );
  }

  /** @returns {number} */
  #thumb() {
    return Math.max(
      this.canvas.clientHeight ** 2 / this.extent,
      SHORTEST_THUMB,
    );
  }

  /**
   * @param {number} row
   * @returns {number}
   */
  middleOf(row) {
    const { rowHeight, bar } = this.section;
    return row * rowHeight - this.scroll + bar[0] + bar[1] / 2;
  }

  /** @param {Item} item */
  reveal(item) {
    const row = this.section.rowOf(item);
    const y = this.middleOf(row);
    const height = this.canvas.clientHeight;
    if (row >= 0 && (y < 8 || y > height - 8)) {
      this.scrollTo(this.scroll + y - height / 2);
    }
  }

  /**
   * @param {number} x From the left of the canvas.
   * @param {number} y
   * @returns {Item | undefined}
   */
  itemAt(x, y) {
    const { rowHeight, bar } = this.section;
    const row = this.shown.find(({ top }) => y >= top && y < top + rowHeight);
    if (row === undefined) return undefined;
    if (x < GUTTER) {
      return row.fiber ? { table: "fibers", index: row.fiber } : undefined;
    }
    if (row.strip && y - row.top >= bar[0] + bar[1]) {
      return pick(row.strip, this.view, x - GUTTER);
    }
    const mark =
      row.marks && y - row.top < 8
        ? pick(row.marks, this.view, x - GUTTER, 5)
        : undefined;
    return mark ?? pick(row.main, this.view, x - GUTTER);
  }

  /**
   * @param {Item | undefined} selection
   * @param {[number, number] | undefined} band The times to tint.
   */
  draw(selection, band) {
    const height = this.canvas.clientHeight;
    if (height === 0) return;
    const { rowHeight, bar, count, row } = this.section;
    this.shown = [];
    for (let i = Math.floor(this.scroll / rowHeight); i < count(); i++) {
      const top = i * rowHeight - this.scroll;
      if (top >= height) break;
      this.shown.push({ ...row(i), top });
    }
    const context = freshContext(this.canvas);
    this.#drawLabels(
      context,
      selection && fiberOf(this.totals.trace, selection),
    );
    this.#drawThumb(context);
    context.translate(GUTTER, 0);
    context.beginPath();
    context.rect(0, 0, this.view.width, height);
    context.clip();
    context.fillStyle = "#edf0f4";
    for (const time of this.view.ticks().times) {
      context.fillRect(Math.floor(this.view.xOf(time)), 0, 1, height);
    }
    if (band) {
      context.fillStyle = `${ACCENT}1c`;
      context.fillRect(...this.#box(band, 0, height));
    }
    this.painter.start(height);
    for (const { main, strip, top } of this.shown) {
      this.painter.paint(main, top + bar[0], bar[1]);
      if (strip)
        this.painter.paint(strip, top + bar[0] + bar[1] + 1, STRIP_HEIGHT);
    }
    this.painter.finish(context);
    this.#drawGaps(context);
    for (const { marks, top } of this.shown) {
      if (marks) drawMarks(context, this.view, marks, top + 1);
    }
    drawArrows(context, this, this.totals.trace, selection);
    if (selection) this.#outline(context, selection);
  }

  /**
   * @param {[number, number]} times
   * @param {number} top
   * @param {number} height
   * @returns {[number, number, number, number]}
   */
  #box([begin, end], top, height) {
    const left = Math.max(Math.floor(this.view.xOf(begin)), -4);
    const right = Math.min(Math.ceil(this.view.xOf(end)), this.view.width + 4);
    return [left, top, Math.max(right - left, 1), height];
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number | undefined} selected A fiber.
   */
  #drawLabels(context, selected) {
    const { rowHeight, bar } = this.section;
    context.save();
    context.font = "12px system-ui, sans-serif";
    if (this.shown.length === 0) {
      context.fillStyle = QUIET_INK;
      context.fillText("None here", 12, 14);
    }
    for (const { label, note = "", color, fiber, top } of this.shown) {
      const y = top + bar[0] + bar[1] / 2;
      if (selected && fiber === selected) {
        context.fillStyle = `${ACCENT}22`;
        context.fillRect(0, top, GUTTER + this.view.width, rowHeight);
      }
      if (color) {
        context.fillStyle = color;
        context.fillRect(12, y - 4, 8, 8);
      }
      const noteWidth = context.measureText(note).width;
      const room = GUTTER - 40 - noteWidth;
      context.fillStyle = INK;
      context.fillText(shorten(label, room / 1.05), 26, y + 1, room);
      context.fillStyle = QUIET_INK;
      context.fillText(note, GUTTER - 8 - noteWidth, y + 1);
    }
    context.restore();
  }

  /** @param {CanvasRenderingContext2D} context */
  #drawThumb(context) {
    const height = this.canvas.clientHeight;
    if (this.extent <= height + 1) return;
    const top =
      (this.scroll / (this.extent - height)) * (height - this.#thumb());
    context.fillStyle = "#b4bdc9";
    context.beginPath();
    context.roundRect(
      GUTTER + this.view.width + 3,
      top + 1,
      SCROLLBAR - 6,
      this.#thumb() - 2,
      3,
    );
    context.fill();
  }

  /**
   * A P's row shows its own gaps. Any gap may have hit any other row.
   * @param {CanvasRenderingContext2D} context
   */
  #drawGaps(context) {
    const { begin, end, proc } = this.totals.trace.gaps;
    const byProc = new Map(this.shown.map((row) => [row.proc, row.top]));
    const everywhere = byProc.has(undefined);
    context.beginPath();
    for (let i = 0; i < proc.length; i++) {
      if (end[i] < this.view.begin || begin[i] > this.view.end) continue;
      const top = everywhere ? 0 : byProc.get(proc[i]);
      if (top === undefined) continue;
      const height = everywhere
        ? this.extent - this.scroll
        : this.section.rowHeight;
      context.rect(
        ...this.#box([begin[i], end[i]], top, Math.min(height, 1e4)),
      );
    }
    context.fillStyle = GAP_COLOR;
    context.fill();
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Item} item
   */
  #outline(context, item) {
    const times = this.totals.timesOf(item);
    const { bar } = this.section;
    context.strokeStyle = INK;
    context.lineWidth = 2;
    for (const { main, strip, marks, top } of this.shown) {
      if (
        [main, marks].some((slice) => slice && holds(slice, item, times[0]))
      ) {
        context.strokeRect(...this.#box(times, top + bar[0], bar[1]));
      } else if (strip && holds(strip, item, times[0])) {
        context.strokeRect(
          ...this.#box(times, top + bar[0] + bar[1], STRIP_HEIGHT + 2),
        );
      }
    }
  }
}
