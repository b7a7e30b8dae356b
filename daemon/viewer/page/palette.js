// In each list the first colour is drawn lowest when a column is shared.

/** By a span's state. */
export const STATE_COLORS = ["#f5a623", "#2c9c5e", "#d8433b", "#dde3ec"];
export const STATE_NAMES = ["runnable", "running", "blocked", "waiting"];

/** For the sites that ran most, and then for all others. None is a state's. */
export const SITE_COLORS = [
  "#3b78d8",
  "#13939c",
  "#8a5fd0",
  "#c2569f",
  "#6b8e23",
  "#274b8f",
  "#a0714f",
  "#74828f",
];

/** For a P's thread: idle, looking for work, and busy. */
export const ACTIVITY_COLORS = ["#ffffff", "#e3b8f0", "#9aa7b6"];

/** For a thread that the kernel has off the CPU: asleep, and wanting to run. */
export const OFF_CPU_COLORS = ["#dde3ec", "#e8590c"];

/** For a steal, and for a P that is taken from its thread. */
export const MARK_COLORS = ["#1d2733", "#d8433b"];

export const TASK_COLOR = "#a9c7f5";
export const REGION_COLOR = "#d9cbf5";
export const LOG_COLOR = "#5b34b0";
export const INK = "#1d2733";
export const QUIET_INK = "#5f6c7b";
export const ACCENT = "#1f5fd1";
export const GAP_COLOR = "#d8433b30";

/**
 * @param {string} color
 * @returns {string} What can be read on it.
 */
export function inkOn(color) {
  return parseInt(color.slice(3, 5), 16) > 160 ? INK : "#ffffff";
}
