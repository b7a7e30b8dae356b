// Reads what ../columns.cc writes, and searches sorted columns.

import { byId } from "./dom.js";

/**
 * Takes a column's element out of the page, to free its text.
 * @param {string} id
 * @returns {Promise<{count: number, bytes: Uint8Array}>}
 */
async function unpack(id) {
  const element = byId(id, HTMLScriptElement);
  const binary = atob(element.text);
  element.remove();
  const packed = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) packed[i] = binary.charCodeAt(i);
  const stream = new Blob([packed])
    .stream()
    .pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  return { count: Number(element.dataset.count), bytes };
}

/**
 * Deals the numbers out to `columns` in turn.
 * @param {Uint8Array} bytes
 * @param {(Int32Array | Float64Array)[]} columns
 */
function decode(bytes, ...columns) {
  const [first, second] = [columns[0], columns.at(1)];
  const shift = columns.length - 1;
  for (let at = 0, i = 0, value = 0; at < bytes.length; i++) {
    let byte = bytes[at++];
    const negative = byte & 1;
    let size = (byte & 127) >> 1;
    // Bit operations would cut it to 32 bits.
    for (let scale = 64; byte > 127; scale *= 128) {
      byte = bytes[at++];
      size += (byte & 127) * scale;
    }
    value += negative ? -size - 1 : size;
    (second && i & 1 ? second : first)[i >> shift] = value;
  }
}

/**
 * @template {string} Name
 * @template {Int32Array | Float64Array} Type
 * @param {string} table
 * @param {new (count: number) => Type} type
 * @param {Name[]} names
 * @returns {Promise<Record<Name, Type>>}
 */
export async function readColumns(table, type, names) {
  const columns = /** @type {Record<Name, Type>} */ ({});
  for (const name of names) {
    const { count, bytes } = await unpack(`${table}.${name}`);
    columns[name] = new type(count);
    decode(bytes, columns[name]);
  }
  return columns;
}

/** @typedef {{begin: Float64Array, end: Float64Array}} Times */

/**
 * Reads a table of things that have a beginning and an end.
 * @template {string} Name
 * @param {string} table
 * @param {Name[]} names
 * @returns {Promise<Times & Record<Name, Int32Array>>}
 */
export async function readTimed(table, names) {
  const { count, bytes } = await unpack(`${table}.times`);
  const begin = new Float64Array(count / 2);
  const end = new Float64Array(count / 2);
  decode(bytes, begin, end);
  return { begin, end, ...(await readColumns(table, Int32Array, names)) };
}

/** @returns {Promise<string[]>} */
export async function readTexts() {
  return new TextDecoder().decode((await unpack("texts")).bytes).split("\n");
}

/**
 * The first index from `low` whose value is at least `value`, or `high`. It is
 * quickest when that is near `low`.
 * @param {Int32Array | Float64Array} sorted
 * @param {number} value
 * @param {number} low
 * @param {number} high
 * @returns {number}
 */
export function seek(sorted, value, low, high) {
  let step = 1;
  for (; low + step < high && sorted[low + step] < value; step *= 2)
    low += step;
  high = Math.min(high, low + step);
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The range of indexes that hold `value`.
 * @param {Int32Array} sorted
 * @param {number} value
 * @returns {[number, number]}
 */
export function rangeOf(sorted, value, low = 0, high = sorted.length) {
  const first = seek(sorted, value, low, high);
  return [first, seek(sorted, value + 1, first, high)];
}
