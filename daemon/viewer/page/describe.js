// Says what an item is, for the tip and the details.

import { rangeOf, seek } from "./columns.js";
import { STATE_NAMES } from "./palette.js";
import { BLOCKED, RUNNABLE, RUNNING, WAITING, fiberOf } from "./trace.js";
import { fiberWords, lengthWords, siteWords, timeWords } from "./words.js";

/** @import { Totals } from "./totals.js" */
/** @import { Item, Trace } from "./trace.js" */

/** @typedef {[name: string, words: string, link?: Item]} Fact Unsaid if it has no words. */

/**
 * @typedef {object} Description
 * @property {string} title
 * @property {Fact[]} facts
 * @property {number} [stack]
 */

/**
 * @param {Trace} trace
 * @param {string} name
 * @param {number} fiber
 * @param {number} [time] If given, it links to what the fiber was doing then.
 * @returns {Fact}
 */
function fiberFact(trace, name, fiber, time) {
  if (fiber === 0) return [name, ""];
  const { row, begin, end } = trace.spans;
  const [low, high] = rangeOf(row, fiber);
  const span = time === undefined ? high : seek(end, time, low, high);
  const then = span < high && begin[span] <= (time ?? 0);
  return [
    name,
    fiberWords(trace, fiber),
    then ? { table: "spans", index: span } : { table: "fibers", index: fiber },
  ];
}

/**
 * @param {Trace} trace
 * @param {number} task
 * @returns {Fact}
 */
function taskFact({ tasks, texts }, task) {
  return ["In task", texts[tasks.name[task]], { table: "tasks", index: task }];
}

/**
 * @param {Trace} trace
 * @param {number} thread
 * @returns {string}
 */
function threadWords({ threads }, thread) {
  return thread ? `thread ${threads.id[thread]}` : "";
}

/**
 * @param {Trace} trace
 * @param {number} span
 * @returns {string[]} Why it was delayed, if it is among the worst.
 */
export function causeOf({ delays, causes, texts }, span) {
  const range = rangeOf(causes.row, delays.span.indexOf(span));
  return Array.from(causes.words.subarray(...range), (words) => texts[words]);
}

/**
 * @param {Trace} trace
 * @param {number} i
 * @param {string} length
 * @returns {Description}
 */
function describeSpan(trace, i, length) {
  const { row, begin, end, state, reason, waker, proc, thread, stack, task } =
    trace.spans;
  const adjoins = (/** @type {number} */ j) =>
    row[j] === row[j + 1] && end[j] === begin[j + 1];
  // The wait for a P that this span is, follows or leads to.
  const wait = i + (state[i] === RUNNING ? -1 : state[i] === WAITING ? 1 : 0);
  const waited =
    state[wait] === RUNNABLE && (wait === i || adjoins(Math.min(i, wait)));
  const why = trace.texts[reason[i]];
  const place = [
    proc[i] < 0 ? "" : `P${proc[i]}`,
    threadWords(trace, thread[i]),
  ]
    .filter(Boolean)
    .join(", ");
  const suffix =
    {
      [RUNNABLE]: `(${why})`,
      [RUNNING]: why,
      [BLOCKED]: `in ${why}`,
      [WAITING]: `(${why})`,
    }[state[i]] ?? "";
  const name = STATE_NAMES[state[i]];
  /** @type {Fact[]} */
  const facts = [fiberFact(trace, "Fiber", row[i])];
  if (waited) {
    const verb =
      trace.texts[reason[wait]] === "created" ? "Spawned by" : "Woken by";
    facts.push(fiberFact(trace, verb, waker[wait], begin[wait]));
    if (wait !== i) {
      const words = `${lengthWords(end[wait] - begin[wait])} (${trace.texts[reason[wait]]})`;
      facts.push([
        wait < i ? "Was runnable" : "Then runnable",
        words,
        { table: "spans", index: wait },
      ]);
    }
  }
  facts.push(
    ...causeOf(trace, i).map(
      (line, n) => /** @type {Fact} */ ([n ? "" : "Cause", line]),
    ),
    [state[i] === RUNNABLE ? "Readied on" : "On", place],
    taskFact(trace, task[i]),
  );
  return {
    title:
      `${name[0].toUpperCase()}${name.slice(1)} for ${length} ${suffix}`.trim(),
    facts,
    stack: stack[i],
  };
}

/**
 * @param {Totals} totals
 * @param {number} fiber
 * @returns {Description}
 */
function describeFiber({ trace, running, runnable, begin }, fiber) {
  const { fibers, sites, texts } = trace;
  const site = fibers.site[fiber];
  return {
    title: fiberWords(trace, fiber),
    facts: [
      ["Spawned at", siteWords(trace, site)],
      ["In", texts[sites.caller[site]]],
      ["File", texts[sites.file[site]]],
      fiberFact(trace, "Spawned by", fibers.parent[fiber], begin[fiber]),
      ["Running", lengthWords(running[fiber])],
      ["Runnable", lengthWords(runnable[fiber])],
    ],
  };
}

/**
 * @param {Totals} totals
 * @param {Item} item
 * @param {string} length
 * @returns {Description}
 */
function describeOwn(totals, item, length) {
  const { trace } = totals;
  const { texts, logs, marks, activities, offCpu } = trace;
  const { table, index: i } = item;
  const fiber = fiberFact(
    trace,
    "Fiber",
    fiberOf(trace, item),
    totals.timesOf(item)[0],
  );
  const cpu = (/** @type {number} */ n) =>
    /** @type {Fact} */ (["CPU", n < 0 ? "" : String(n)]);
  switch (table) {
    case "spans":
      return describeSpan(trace, i, length);
    case "fibers":
      return describeFiber(totals, i);
    case "tasks":
    case "regions":
      return {
        title: `${table === "tasks" ? "Task" : "Region"} ${texts[trace[table].name[i]]}, for ${length}`,
        facts: [fiber, taskFact(trace, trace[table].task[i])],
      };
    case "logs":
      return {
        title: `Log: ${texts[logs.message[i]]}`,
        facts: [
          ["Category", texts[logs.category[i]]],
          fiber,
          taskFact(trace, logs.task[i]),
        ],
      };
    case "marks":
      return {
        title: `P${marks.row[i]}: ${texts[marks.words[i]]}`,
        facts: [fiber],
      };
    case "activities":
      return {
        title: `P${activities.row[i]} ${texts[activities.words[i]]} for ${length}`,
        facts: [
          ["Held by", threadWords(trace, activities.thread[i])],
          cpu(activities.cpu[i]),
        ],
      };
    case "offCpu":
      return {
        title: `For ${length}, ${texts[offCpu.words[i]]}`,
        facts: [["Of", threadWords(trace, offCpu.row[i])], cpu(offCpu.cpu[i])],
      };
  }
}

/**
 * @param {Totals} totals
 * @param {Item} item
 * @returns {Description}
 */
export function describe(totals, item) {
  const [begin, end] = totals.timesOf(item);
  const description = describeOwn(totals, item, lengthWords(end - begin));
  const step = Math.max((end - begin) / 100, 1);
  const times = end > begin ? [begin, end] : [begin];
  description.facts.push([
    "When",
    times.map((time) => timeWords(time, step)).join(" to "),
  ]);
  description.facts = description.facts.filter(([, words]) => words !== "");
  return description;
}
