// Paints rows of bars in time that depends on the pixels, not on the bars.

import { touching } from "./bars.js";
import { seek } from "./columns.js";
import { contextOf } from "./dom.js";
import { inkOn } from "./palette.js";
import { shorten } from "./words.js";

/** @import { Slice } from "./bars.js" */
/** @import { Viewport } from "./viewport.js" */

/** A bar of this many pixels is parted from its neighbours by a line. */
const WIDE = 4;
const LABELLED = 32;
const SHORTEST_STUMP = 7;

/**
 * @param {string} color
 * @returns {number} It as a pixel of an ImageData.
 */
function pixelOf(color) {
  const bytes = [1, 3, 5].map((i) => parseInt(color.slice(i, i + 2), 16));
  return new Uint32Array(Uint8Array.of(...bytes, 255).buffer)[0];
}

export class Painter {
  #canvas = document.createElement("canvas");
  #image = new ImageData(1, 1);
  #pixels = new Uint32Array(1);
  #shares = new Float64Array(16);
  /** @type {{text: string, ink: string, x: number, y: number, room: number}[]} */
  #labels = [];

  /** @param {Viewport} view */
  constructor(view) {
    this.view = view;
  }

  /** @param {number} height */
  start(height) {
    const { width } = this.view;
    if (this.#image.width !== width || this.#image.height !== height) {
      this.#image = new ImageData(width, height);
      this.#pixels = new Uint32Array(this.#image.data.buffer);
      Object.assign(this.#canvas, { width, height });
    }
    this.#pixels.fill(0);
    this.#labels = [];
  }

  /** @param {CanvasRenderingContext2D} context */
  finish(context) {
    contextOf(this.#canvas).putImageData(this.#image, 0, 0);
    context.imageSmoothingEnabled = false;
    context.drawImage(this.#canvas, 0, 0);
    for (const { text, ink, x, y, room } of this.#labels) {
      const words = shorten(text, room);
      // A stump such as "run…" could be anything.
      if (words !== text && words.length < SHORTEST_STUMP) continue;
      context.fillStyle = ink;
      context.fillText(words, x, y, room);
    }
  }

  /**
   * @param {number} pixel
   * @param {number} left
   * @param {number} right
   * @param {number} top
   * @param {number} bottom
   */
  #fill(pixel, left, right, top, bottom) {
    const { width, height } = this.#image;
    const pixels = this.#pixels;
    const stop = Math.min(bottom, height) * width;
    for (let at = Math.max(top, 0) * width; at < stop; at += width) {
      if (right - left === 1) pixels[at + left] = pixel;
      else pixels.fill(pixel, at + left, at + right);
    }
  }

  /**
   * @param {Slice} slice
   * @param {number} top
   * @param {number} height
   */
  paint(slice, top, height) {
    const { view } = this;
    const { bars } = slice;
    const { begin, end, color } = bars;
    const [low, high] = touching(slice, view.begin, view.end);
    const palette = bars.palette.map(pixelOf);
    const step = view.length / view.width;
    // While bars are few, even the shortest gets a whole column.
    const few = high - low < view.width / 2;
    const shares = this.#shares;
    for (let x = 0, i = low; x < view.width && i < high;) {
      const from = view.begin + x * step;
      const to = from + step;
      if (end[i] < from || (end[i] === from && begin[i] < from)) {
        i++;
      } else if (begin[i] >= to) {
        x = Math.max(x + 1, Math.floor(view.xOf(begin[i])));
      } else if (begin[i] <= from && end[i] >= to) {
        const edge = Math.min(Math.floor(view.xOf(end[i])), view.width);
        const right = Math.max(x + 1, edge);
        this.#fill(palette[color[i]], x, right, top, top + height);
        if (right - x >= LABELLED && bars.label) {
          this.#labels.push({
            text: bars.label(bars.indexAt(i)),
            ink: inkOn(bars.palette[color[i]]),
            x: x + 4,
            y: top + height / 2 + 0.5,
            room: right - x - 7,
          });
        }
        x = right;
      } else {
        const last = seek(begin, to, i, high) - 1;
        const wideFirst = end[i] - begin[i] >= WIDE * step;
        const wideLast = last > i && end[last] - begin[last] >= WIDE * step;
        if (last + 1 - i > Number(wideFirst) + Number(wideLast)) {
          bars.share(i, last + 1, shares);
          shares[color[i]] -= Math.max(from - begin[i], 0);
          shares[color[last]] -= Math.max(end[last] - to, 0);
          if (few && last === i) shares[color[i]] = step;
          this.#column(palette, bars.faint, few ? 0 : step, x, top, height);
        }
        i = last;
        x++;
      }
    }
  }

  /**
   * Stacks the shares from the bottom up, with at least a pixel for each.
   * @param {number[]} palette
   * @param {number} faint
   * @param {number} whole The time that fills it, or 0 for what is not faint.
   * @param {number} x
   * @param {number} top
   * @param {number} height
   */
  #column(palette, faint, whole, x, top, height) {
    const shares = this.#shares;
    let sum = 0;
    let left = 0;
    for (let c = 0; c < palette.length; c++) {
      if (c === faint || shares[c] <= 0) continue;
      sum += shares[c];
      left++;
    }
    const scale = height / (whole || sum);
    let used = 0;
    let exact = 0;
    for (let c = 0; c < palette.length; c++) {
      if (c === faint || shares[c] <= 0) continue;
      exact += shares[c] * scale;
      const upTo = Math.min(
        Math.max(Math.round(exact), used + 1),
        height - --left,
      );
      if (upTo <= used) continue;
      this.#fill(
        palette[c],
        x,
        x + 1,
        top + height - upTo,
        top + height - used,
      );
      used = upTo;
    }
    if (faint >= 0 && shares[faint] > 0) {
      this.#fill(palette[faint], x, x + 1, top, top + height - used);
    }
  }
}

/**
 * Draws instants as small triangles, leaving out those that would overlap.
 * @param {CanvasRenderingContext2D} context
 * @param {Viewport} view
 * @param {Slice} slice
 * @param {number} top
 */
export function drawMarks(context, view, slice, top) {
  const { begin, color, palette } = slice.bars;
  const [low, high] = touching(slice, view.begin, view.end);
  for (let i = low; i < high;) {
    const x = view.xOf(begin[i]);
    context.fillStyle = palette[color[i]];
    context.beginPath();
    context.moveTo(x - 3.5, top);
    context.lineTo(x + 3.5, top);
    context.lineTo(x, top + 6);
    context.fill();
    i = seek(begin, view.timeAt(x + 9), i + 1, high);
  }
}
