// The stretch of time that is on the screen.

/** The widths to the left and right of it. They are also in viewer.css. */
export const GUTTER = 220;
export const SCROLLBAR = 12;

const SHORTEST_VIEW = 50;

export class Viewport {
  begin = 0;
  /** In pixels. */
  width = 1;

  /**
   * @param {number} duration
   * @param {() => void} onChange
   */
  constructor(duration, onChange) {
    this.duration = Math.max(duration, SHORTEST_VIEW);
    this.length = this.duration;
    this.onChange = onChange;
  }

  /** @returns {number} */
  get end() {
    return this.begin + this.length;
  }

  /**
   * @param {number} time
   * @returns {number}
   */
  xOf(time) {
    return ((time - this.begin) / this.length) * this.width;
  }

  /**
   * @param {number} x
   * @returns {number}
   */
  timeAt(x) {
    return this.begin + (x / this.width) * this.length;
  }

  /**
   * Shows as nearly this range as the trace has.
   * @param {number} begin
   * @param {number} length
   */
  show(begin, length) {
    this.length = Math.min(Math.max(length, SHORTEST_VIEW), this.duration);
    this.begin = Math.min(Math.max(begin, 0), this.duration - this.length);
    this.onChange();
  }

  /**
   * @param {number} factor
   * @param {number} x What stays in place.
   */
  zoom(factor, x = this.width / 2) {
    const length = Math.max(this.length / factor, SHORTEST_VIEW);
    this.show(this.timeAt(x) - (x / this.width) * length, length);
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.show(this.timeAt(pixels), this.length);
  }

  /**
   * Centres a range, with as much again around it. An instant is only centred.
   * @param {number} begin
   * @param {number} end
   */
  frame(begin, end) {
    begin = Math.max(begin, 0);
    const length = end > begin ? 2 * (end - begin) : this.length;
    this.show((begin + end - length) / 2, length);
  }

  /** @returns {{step: number, times: number[]}} Round times to mark. */
  ticks() {
    const least = Math.max((120 * this.length) / this.width, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((n) => n * power >= least) ?? 10);
    const times = [];
    for (let n = Math.ceil(this.begin / step); n * step <= this.end; n++) {
      times.push(n * step);
    }
    return { step, times };
  }
}
