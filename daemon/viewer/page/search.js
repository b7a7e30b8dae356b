// Finds what holds some words, in any case.

import { RUNNABLE } from "./trace.js";
import { countWords } from "./words.js";

/** @import { Item, Trace } from "./trace.js" */

/** @type {[Item["table"], string][]} */
const KINDS = [
  ["fibers", "fiber"],
  ["tasks", "task"],
  ["regions", "region"],
  ["logs", "log"],
  ["spans", "wait"],
];

/**
 * @param {number} count
 * @param {(index: number) => unknown} matches
 * @returns {Int32Array}
 */
function indexesWhere(count, matches) {
  const found = new Int32Array(count);
  let n = 0;
  for (let i = 0; i < count; i++) if (matches(i)) found[n++] = i;
  return found.slice(0, n);
}

/**
 * @param {Trace} trace
 * @param {string} query In lower case.
 * @returns {Int32Array[]} The matches of each of KINDS.
 */
function findAll(
  { texts, fibers, sites, frames, tasks, regions, logs, spans },
  query,
) {
  const has = Uint8Array.from(texts, (text) =>
    Number(text.toLowerCase().includes(query)),
  );
  // Line 4 is not line 42.
  const isSite = /:\d+$/.test(query);
  const site = sites.label.map((label, i) =>
    isSite
      ? Number(texts[label].toLowerCase().endsWith(query))
      : has[label] | has[sites.caller[i]],
  );
  const stack = new Uint8Array((frames.row.at(-1) ?? 0) + 1);
  frames.row.forEach((row, i) => (stack[row] |= has[frames.name[i]]));
  const id = Number(/^(?:#|fiber +#?)?(\d+)$/.exec(query)?.[1]);
  return [
    indexesWhere(
      fibers.id.length,
      (i) =>
        i > 0 &&
        (fibers.id[i] === id || has[fibers.name[i]] || site[fibers.site[i]]),
    ),
    indexesWhere(tasks.name.length, (i) => has[tasks.name[i]]),
    indexesWhere(regions.name.length, (i) => has[regions.name[i]]),
    indexesWhere(
      logs.row.length,
      (i) => has[logs.message[i]] | has[logs.category[i]],
    ),
    // A runnable span only repeats the stack of the wait before it.
    indexesWhere(
      spans.row.length,
      (i) =>
        stack[spans.stack[i]] | has[spans.reason[i]] &&
        !(
          spans.row[i - 1] === spans.row[i] &&
          spans.stack[i - 1] === spans.stack[i] &&
          spans.state[i] === RUNNABLE &&
          !has[spans.reason[i]]
        ),
    ),
  ];
}

export class Search {
  /** The match that is selected, or -1. */
  at = -1;

  /**
   * @param {Trace} trace
   * @param {string} query
   */
  constructor(trace, query) {
    this.query = query;
    this.found = findAll(trace, query.trim().toLowerCase());
    this.count = this.found.reduce((sum, { length }) => sum + length, 0);
    const [fibers, tasks, regions, logs, spans] = this.found;
    /** By fiber: 1 if it has a match, or worked for a task that is one. */
    this.fibers = new Uint8Array(trace.fibers.id.length);
    for (const i of fibers) this.fibers[i] = 1;
    for (const i of regions) this.fibers[trace.regions.row[i]] = 1;
    for (const i of logs) this.fibers[trace.logs.row[i]] = 1;
    for (const i of spans) this.fibers[trace.spans.row[i]] = 1;
    if (tasks.length === 0) return;
    const wanted = new Uint8Array(trace.tasks.name.length);
    for (const i of tasks) this.fibers[trace.tasks.fiber[i]] = wanted[i] = 1;
    trace.spans.task.forEach(
      (task, i) => (this.fibers[trace.spans.row[i]] |= wanted[task]),
    );
  }

  /**
   * @param {1 | -1} direction
   * @returns {Item | undefined}
   */
  step(direction) {
    if (this.count === 0) return undefined;
    const from = this.at < 0 && direction < 0 ? 0 : this.at;
    let n = (this.at = (from + direction + this.count) % this.count);
    let kind = 0;
    while (n >= this.found[kind].length) n -= this.found[kind++].length;
    return { table: KINDS[kind][0], index: this.found[kind][n] };
  }

  /** @returns {string} */
  words() {
    if (this.count === 0) return "No match";
    if (this.at >= 0)
      return `${countWords(this.at + 1)} of ${countWords(this.count)}`;
    return KINDS.flatMap(([, noun], kind) =>
      this.found[kind].length > 0
        ? countWords(this.found[kind].length, noun)
        : [],
    ).join(", ");
  }
}
