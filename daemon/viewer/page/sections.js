// What the rows of each pane hold.

import { Bars } from "./bars.js";
import { rangeOf, seek } from "./columns.js";
import {
  ACTIVITY_COLORS,
  LOG_COLOR,
  MARK_COLORS,
  OFF_CPU_COLORS,
  REGION_COLOR,
  SITE_COLORS,
  STATE_COLORS,
  STATE_NAMES,
  TASK_COLOR,
} from "./palette.js";
import { BLOCKED, RUNNABLE, RUNNING, WAITING, fiberOf } from "./trace.js";
import { countWords, fiberWords, siteWords } from "./words.js";

/** @import { Slice } from "./bars.js" */
/** @import { FiberList } from "./fiber_list.js" */
/** @import { Section } from "./pane.js" */
/** @import { Totals } from "./totals.js" */
/** @import { Viewport } from "./viewport.js" */

/**
 * @param {Bars} bars
 * @param {{row: Int32Array}} table
 * @param {number} row
 * @returns {Slice}
 */
function sliceOf(bars, table, row) {
  return { bars, range: rangeOf(table.row, row) };
}

/**
 * @param {Totals} totals
 * @param {Int32Array} order Spans that run or block.
 * @returns {Bars}
 */
function turnBars({ trace, siteColor }, order) {
  const { spans, fibers, texts } = trace;
  return new Bars({
    table: "spans",
    times: spans,
    order,
    palette: [...SITE_COLORS, STATE_COLORS[BLOCKED]],
    color: (i) =>
      spans.state[i] === BLOCKED
        ? SITE_COLORS.length
        : siteColor[fibers.site[spans.row[i]]],
    label: (i) =>
      fiberWords(trace, spans.row[i]) +
      (spans.state[i] === BLOCKED ? ` in ${texts[spans.reason[i]]}` : ""),
  });
}

/**
 * @param {Totals} totals
 * @param {Viewport} view
 * @returns {Section}
 */
export function procSection(totals, view) {
  const { trace } = totals;
  const { spans, procTurns, activities, marks } = trace;
  const turns = turnBars(totals, procTurns.span);
  const strips = new Bars({
    table: "activities",
    times: activities,
    palette: ACTIVITY_COLORS,
    faint: 0,
    color: (i) => activities.activity[i],
  });
  const instants = new Bars({
    table: "marks",
    times: marks,
    palette: MARK_COLORS,
    color: (i) => marks.eviction[i],
  });
  return {
    id: "procs",
    title: () => countWords(trace.facts.procs[0], "P"),
    legend: [
      [MARK_COLORS[0], "steal", "▼"],
      [MARK_COLORS[1], "preemption or hand-over", "▼"],
      [ACTIVITY_COLORS[2], "busy", "▬"],
      [ACTIVITY_COLORS[1], "looking for work", "▬"],
      ...totals.leaders.map((site) => [
        totals.colorOf(site),
        trace.texts[totals.sites[site].name] || siteWords(trace, site),
      ]),
    ],
    weight: 3,
    rowHeight: 36,
    bar: [8, 21],
    count: () => trace.facts.procs[0],
    row(proc) {
      const strip = sliceOf(strips, activities, proc);
      const now = seek(activities.end, view.begin + 1, ...strip.range);
      const cpu = now < strip.range[1] ? activities.cpu[now] : -1;
      return {
        label: `P${proc}`,
        note: cpu < 0 ? "" : `CPU ${cpu}`,
        proc,
        main: sliceOf(turns, procTurns, proc),
        strip,
        marks: sliceOf(instants, marks, proc),
      };
    },
    rowOf: ({ table, index }) => (table === "spans" ? spans.proc[index] : -1),
    wakeRows: (run) => [spans.proc[run - 1], spans.proc[run]],
  };
}

/**
 * @param {Totals} totals
 * @returns {Section}
 */
export function threadSection(totals) {
  const { spans, threads, threadTurns, offCpu, facts } = totals.trace;
  const turns = turnBars(totals, threadTurns.span);
  const strips = new Bars({
    table: "offCpu",
    times: offCpu,
    palette: OFF_CPU_COLORS,
    faint: 0,
    color: (i) => offCpu.runnable[i],
  });
  const rows = Array.from(threads.id, (id, thread) => ({
    thread,
    label: `Thread ${id}`,
    main: sliceOf(turns, threadTurns, thread),
    strip: sliceOf(strips, offCpu, thread),
  })).slice(1);
  // Those that ran no fiber, such as the monitor, go last.
  const idle = (/** @type {Slice} */ { range }) =>
    Number(range[0] === range[1]);
  rows.sort((a, b) => idle(a.main) - idle(b.main));
  const rowOf = new Map(rows.map(({ thread }, row) => [thread, row]));
  const rowOfSpan = (/** @type {number} */ i) =>
    rowOf.get(spans.thread[i]) ?? -1;
  const kernel = facts.hasKernel[0] !== 0;
  return {
    id: "threads",
    title: () => countWords(rows.length, "thread"),
    legend: [
      [STATE_COLORS[BLOCKED], "blocked in a call"],
      ...(kernel
        ? [
            [OFF_CPU_COLORS[1], "kept off the CPU by the kernel", "▬"],
            [OFF_CPU_COLORS[0], "asleep", "▬"],
          ]
        : []),
    ],
    weight: 2,
    rowHeight: kernel ? 23 : 19,
    bar: [3, 15],
    count: () => rows.length,
    row: (row) => rows[row],
    rowOf: ({ table, index }) => (table === "spans" ? rowOfSpan(index) : -1),
    wakeRows: (run) => [rowOfSpan(run - 1), rowOfSpan(run)],
  };
}

/**
 * @param {Totals} totals
 * @returns {Section}
 */
export function taskSection({ trace: { tasks, taskLanes, texts } }) {
  const bars = new Bars({
    table: "tasks",
    times: tasks,
    order: taskLanes.task,
    palette: [TASK_COLOR],
    color: () => 0,
    label: (i) => texts[tasks.name[i]],
  });
  return {
    id: "tasks",
    title: () => countWords(taskLanes.task.length, "task"),
    legend: [],
    weight: 1,
    rowHeight: 18,
    bar: [2, 15],
    count: () => (taskLanes.row.at(-1) ?? -1) + 1,
    row: (lane) => ({ label: "", main: sliceOf(bars, taskLanes, lane) }),
    rowOf: ({ table, index }) =>
      table === "tasks" ? taskLanes.row[taskLanes.task.indexOf(index)] : -1,
  };
}

/**
 * @param {Totals} totals
 * @param {FiberList} list
 * @returns {Section}
 */
export function fiberSection(totals, list) {
  const { trace } = totals;
  const { spans, fibers, regions, logs, texts } = trace;
  const states = new Bars({
    table: "spans",
    times: spans,
    palette: STATE_COLORS,
    faint: WAITING,
    color: (i) => spans.state[i],
    label: (i) =>
      spans.state[i] >= BLOCKED
        ? texts[spans.reason[i]]
        : STATE_NAMES[spans.state[i]],
  });
  const scopes = new Bars({
    table: "regions",
    times: regions,
    palette: [REGION_COLOR],
    color: () => 0,
    label: (i) => texts[regions.name[i]],
  });
  const notes = new Bars({
    table: "logs",
    times: logs,
    palette: [LOG_COLOR],
    color: () => 0,
  });
  const all = fibers.id.length - 1;
  return {
    id: "fibers",
    title: () =>
      (list.fibers < all ? `${countWords(list.fibers)} of ` : "") +
      countWords(all, "fiber"),
    legend: [
      ...[RUNNING, RUNNABLE, BLOCKED, WAITING].map((state) => [
        STATE_COLORS[state],
        STATE_NAMES[state],
      ]),
      ...(regions.row.length > 0 ? [[REGION_COLOR, "region"]] : []),
      ...(logs.row.length > 0 ? [[LOG_COLOR, "log", "▼"]] : []),
    ],
    weight: 5,
    fills: true,
    rowHeight: 18,
    bar: [2, 15],
    count: () => list.rows,
    row(row) {
      const fiber = list.fiberAt[row];
      const lane = row - list.rowOf[fiber] - 1;
      if (lane >= 0) {
        const range = rangeOf(
          regions.lane,
          lane,
          ...rangeOf(regions.row, fiber),
        );
        return {
          label: "",
          note: "regions",
          fiber,
          main: { bars: scopes, range },
        };
      }
      const id = fiber ? `#${fibers.id[fiber]}` : "";
      const words = fiberWords(trace, fiber);
      return {
        label: words.slice(0, words.length - id.length),
        note: id,
        color: totals.colorOf(fibers.site[fiber]),
        fiber,
        main: sliceOf(states, spans, fiber),
        marks: sliceOf(notes, logs, fiber),
      };
    },
    rowOf(item) {
      const row = list.rowOf[fiberOf(trace, item)];
      return item.table === "regions" && row >= 0
        ? row + 1 + regions.lane[item.index]
        : row;
    },
    wakeRows(run) {
      const waker = spans.waker[run - 1];
      return [waker ? list.rowOf[waker] : -1, list.rowOf[spans.row[run]]];
    },
  };
}
