// Puts numbers and fibers into words.

/** @import { Trace } from "./trace.js" */

/**
 * @param {number} nanos
 * @returns {[number, string]}
 */
function unitFor(nanos) {
  const size = Math.abs(nanos);
  if (size >= 999.5e6) return [1e9, "s"];
  if (size >= 999.5e3) return [1e6, "ms"];
  return size >= 999.5 ? [1e3, "µs"] : [1, "ns"];
}

/**
 * @param {number} nanos
 * @returns {string}
 */
export function lengthWords(nanos) {
  const [scale, unit] = unitFor(nanos);
  const value = nanos / scale;
  const whole = scale === 1 || value >= 99.95;
  return `${whole ? countWords(value) : value.toPrecision(3)} ${unit}`;
}

/**
 * A time, with the digits that tell apart two that are `step` apart.
 * @param {number} nanos
 * @param {number} step
 * @returns {string}
 */
export function timeWords(
  nanos,
  step,
  [scale, unit] = unitFor(Math.max(Math.abs(nanos), step)),
) {
  const digits = Math.ceil(Math.log10(scale / Math.max(step, 1)) - 1e-9);
  return `${(nanos / scale).toFixed(Math.max(digits, 0))} ${unit}`;
}

const COUNT_FORMAT = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/**
 * @param {number} count
 * @returns {string}
 */
export function countWords(count, noun = "") {
  const number = COUNT_FORMAT.format(count);
  return noun ? `${number} ${noun}${count === 1 ? "" : "s"}` : number;
}

/**
 * @param {Trace} trace
 * @param {number} site
 * @returns {string}
 */
export function siteWords(trace, site) {
  return trace.texts[trace.sites.label[site]];
}

/**
 * Its name, or else its spawn site, and its id.
 * @param {Trace} trace
 * @param {number} fiber
 * @returns {string}
 */
export function fiberWords(trace, fiber) {
  if (fiber === 0) return "plain threads";
  const { id, name, site } = trace.fibers;
  const place = site[fiber] ? siteWords(trace, site[fiber]) : "fiber";
  return `${trace.texts[name[fiber]] || place} #${id[fiber]}`;
}

/**
 * @param {string} text
 * @param {number} pixels
 * @returns {string}
 */
export function shorten(text, pixels) {
  const room = Math.floor(pixels / 6.2);
  return text.length <= room ? text : `${text.slice(0, room - 1)}…`;
}
