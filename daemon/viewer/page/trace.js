// The trace, as tables of typed columns that ../page.cc writes. Times are
// nanoseconds. Words and names are indexes into `texts`. Index 0 of a fiber,
// thread, task, site or stack means none. A table with a `row` is sorted by it,
// and then by time.

import { readColumns, readTexts, readTimed } from "./columns.js";

/** A span's `state`. */
export const RUNNABLE = 0,
  RUNNING = 1,
  BLOCKED = 2,
  WAITING = 3;

/** A span's `use`: what its time went on. */
export const USES = [
  "Running",
  "Runnable",
  "In calls",
  "Sync",
  "Network",
  "Sleep",
];

/** @typedef {Awaited<ReturnType<typeof readTrace>>} Trace */

/**
 * Something that can be selected: an entry in one of the tables.
 * @typedef {object} Item
 * @property {"fibers" | "spans" | "tasks" | "regions" | "logs" | "marks" | "activities" | "offCpu"} table
 * @property {number} index
 */

/** Its result defines the type. */
export async function readTrace() {
  return {
    texts: await readTexts(),
    // It has one entry.
    facts: await readColumns("facts", Float64Array, [
      "service",
      "cause",
      "damage",
      "pid",
      "startMillis",
      "duration",
      "events",
      "dropped",
      "procs",
      "hasKernel",
    ]),
    gaps: await readTimed("gaps", ["proc", "events"]),
    sites: await readColumns("sites", Int32Array, ["label", "file", "caller"]),
    // A row is a stack, innermost frame first.
    frames: await readColumns("frames", Int32Array, [
      "row",
      "name",
      "file",
      "line",
    ]),
    fibers: {
      ...(await readColumns("fibers", Float64Array, ["id"])),
      ...(await readColumns("fibers", Int32Array, ["name", "site", "parent"])),
    },
    threads: await readColumns("threads", Int32Array, ["id"]),
    // A row is a fiber. A `woken` span runs, and follows one that a wake-up
    // began. A runnable span's `thread` and `proc` are its waker's.
    spans: await readTimed("spans", [
      "row",
      "state",
      "use",
      "reason",
      "stack",
      "waker",
      "thread",
      "proc",
      "task",
      "woken",
    ]),
    // A row is a P.
    procTurns: await readColumns("procTurns", Int32Array, ["row", "span"]),
    activities: await readTimed("activities", [
      "row",
      "activity",
      "words",
      "thread",
      "cpu",
    ]),
    marks: await readTimed("marks", ["row", "eviction", "words", "fiber"]),
    // A row is a thread.
    threadTurns: await readColumns("threadTurns", Int32Array, ["row", "span"]),
    offCpu: await readTimed("offCpu", ["row", "runnable", "words", "cpu"]),
    // A task's `task` is its parent.
    tasks: await readTimed("tasks", ["name", "fiber", "task"]),
    taskLanes: await readColumns("taskLanes", Int32Array, ["row", "task"]),
    // A row is a fiber. Its regions are sorted by lane before time.
    regions: await readTimed("regions", ["row", "lane", "name", "task"]),
    logs: await readTimed("logs", ["row", "category", "message", "task"]),
    // The worst first. A row of `causes` is one of them.
    delays: await readColumns("delays", Int32Array, ["span", "headline"]),
    causes: await readColumns("causes", Int32Array, ["row", "words"]),
    // A summary of all delays, and then what the list leaves out.
    notes: await readColumns("notes", Int32Array, ["words"]),
  };
}

/**
 * @param {Trace} trace
 * @param {Item} item
 * @returns {number}
 */
export function fiberOf(trace, { table, index }) {
  if (table === "fibers") return index;
  if (table === "activities" || table === "offCpu") return 0;
  if (table === "tasks" || table === "marks") return trace[table].fiber[index];
  return trace[table].row[index];
}
