// The mouse, the keyboard and the buttons.

import { describe } from "./describe.js";
import { byId } from "./dom.js";
import { GUTTER } from "./viewport.js";

/** @import { Pane } from "./pane.js" */
/** @import { Timeline } from "./timeline.js" */

const ZOOM_STEP = 1.6;
const TYPING_MILLIS = 150;

/**
 * @typedef {object} Drag
 * @property {(x: number, y: number) => void} move
 * @property {(moved: boolean) => void} [end]
 */

/**
 * @param {HTMLElement} element
 * @param {(event: PointerEvent) => Drag} begin
 */
function onDrag(element, begin) {
  element.addEventListener("pointerdown", (down) => {
    if (down.button !== 0) return;
    const drag = begin(down);
    const stop = new AbortController();
    let moved = false;
    element.setPointerCapture(down.pointerId);
    element.addEventListener(
      "pointermove",
      (event) => {
        moved ||=
          Math.hypot(
            event.clientX - down.clientX,
            event.clientY - down.clientY,
          ) > 3;
        if (moved) drag.move(event.offsetX, event.offsetY);
      },
      { signal: stop.signal },
    );
    element.addEventListener(
      "lostpointercapture",
      () => {
        stop.abort();
        drag.end?.(moved);
      },
      { signal: stop.signal },
    );
  });
}

/**
 * Chooses a range of time to zoom to.
 * @param {Timeline} timeline
 * @param {(x: number) => number} timeAt
 * @param {number} start
 * @returns {Drag}
 */
function chooseRange(timeline, timeAt, start) {
  const { view } = timeline;
  const from = timeAt(start);
  return {
    move(x) {
      timeline.band = [Math.min(from, timeAt(x)), Math.max(from, timeAt(x))];
      timeline.redraw();
    },
    end() {
      const { band } = timeline;
      timeline.band = undefined;
      if (band) view.show(band[0], band[1] - band[0]);
      else view.frame(from, from);
    },
  };
}

/**
 * @param {Timeline} timeline
 * @param {Pane} pane
 * @param {PointerEvent} event
 * @returns {Drag}
 */
function dragPane(timeline, pane, { offsetX, offsetY, shiftKey }) {
  const { view } = timeline;
  if (offsetX >= GUTTER + view.width) {
    pane.dragThumb(offsetY);
    return {
      move(_, y) {
        pane.dragThumb(y);
      },
    };
  }
  if (shiftKey)
    return chooseRange(timeline, (x) => view.timeAt(x - GUTTER), offsetX);
  let [lastX, lastY] = [offsetX, offsetY];
  return {
    move(x, y) {
      view.pan(lastX - x);
      pane.scrollTo(pane.scroll + lastY - y);
      [lastX, lastY] = [x, y];
    },
    end(moved) {
      if (!moved) timeline.select(pane.itemAt(offsetX, offsetY));
    },
  };
}

/**
 * @param {Timeline} timeline
 * @param {Pane} pane
 * @param {PointerEvent} event
 */
function showTip(timeline, pane, event) {
  const tip = byId("tip", HTMLElement);
  const item = event.buttons
    ? undefined
    : pane.itemAt(event.offsetX, event.offsetY);
  tip.hidden = item === undefined;
  pane.canvas.style.cursor = item ? "pointer" : "";
  if (item === undefined) return;
  const { title, facts } = describe(timeline.totals, item);
  tip.textContent = [
    title,
    ...facts.slice(0, 2).map(([name, words]) => `${name}: ${words}`),
  ].join("\n");
  tip.style.left = "0";
  tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 4)}px`;
  tip.style.top = `${event.clientY + 16}px`;
}

/**
 * @param {Timeline} timeline
 * @param {Pane} pane
 */
function listenToPane(timeline, pane) {
  const { view } = timeline;
  const { canvas } = pane;
  const hideTip = () => (byId("tip", HTMLElement).hidden = true);
  onDrag(canvas, (event) => dragPane(timeline, pane, event));
  canvas.addEventListener("pointermove", (event) => {
    showTip(timeline, pane, event);
  });
  canvas.addEventListener("pointerleave", hideTip);
  canvas.addEventListener("dblclick", () => {
    if (timeline.selection) timeline.goTo(timeline.selection);
  });
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      hideTip();
      const { deltaX, deltaY } = event;
      const x = event.offsetX - GUTTER;
      if (x < 0 || x > view.width) pane.scrollTo(pane.scroll + deltaY);
      else if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY))
        view.pan(deltaX || deltaY);
      else view.zoom(ZOOM_STEP ** (-deltaY / 100), x);
    },
    { passive: false },
  );
}

/** @param {Timeline} timeline */
function listenToSearch(timeline) {
  const box = timeline.searchBox;
  let typing = 0;
  box.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => {
      timeline.search();
    }, TYPING_MILLIS);
  });
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter") timeline.stepMatch(event.shiftKey ? -1 : 1);
    if (event.key === "Escape") box.blur();
  });
}

/**
 * @param {Timeline} timeline
 * @returns {[keys: string[], act: () => void, button?: string][]}
 */
function actions(timeline) {
  const { view, fibers } = timeline;
  /** @type {(pixels: number) => void} */
  const scroll = (pixels) => {
    fibers.scrollTo(fibers.scroll + pixels);
  };
  return [
    [["w", "W", "+", "="], view.zoom.bind(view, ZOOM_STEP), "zoom-in"],
    [["s", "S", "-"], view.zoom.bind(view, 1 / ZOOM_STEP), "zoom-out"],
    [["0"], view.show.bind(view, 0, view.duration), "zoom-all"],
    [["a", "A", "ArrowLeft"], view.pan.bind(view, -120)],
    [["d", "D", "ArrowRight"], view.pan.bind(view, 120)],
    [["ArrowUp"], scroll.bind(null, -2 * fibers.section.rowHeight)],
    [["ArrowDown"], scroll.bind(null, 2 * fibers.section.rowHeight)],
    [
      ["PageUp"],
      () => {
        scroll(-fibers.canvas.clientHeight);
      },
    ],
    [
      ["PageDown"],
      () => {
        scroll(fibers.canvas.clientHeight);
      },
    ],
    [["["], timeline.stepSpan.bind(timeline, -1)],
    [["]"], timeline.stepSpan.bind(timeline, 1)],
    [["n"], timeline.stepMatch.bind(timeline, 1), "next"],
    [["N"], timeline.stepMatch.bind(timeline, -1), "previous"],
    [["Escape"], timeline.select.bind(timeline, undefined)],
    [
      ["f", "F"],
      () => {
        if (timeline.selection) timeline.goTo(timeline.selection);
      },
    ],
    [
      ["/"],
      () => {
        timeline.searchBox.focus();
        timeline.searchBox.select();
      },
    ],
    [
      ["?"],
      () => {
        byId("help", HTMLDialogElement).showModal();
      },
      "show-help",
    ],
  ];
}

/** @param {Timeline} timeline */
export function listen(timeline) {
  const { view, axis } = timeline;
  for (const pane of timeline.panes) listenToPane(timeline, pane);
  listenToSearch(timeline);
  onDrag(axis.overview, ({ offsetX }) =>
    chooseRange(timeline, (x) => (x / view.width) * view.duration, offsetX),
  );
  onDrag(axis.ruler, ({ offsetX }) =>
    chooseRange(timeline, (x) => view.timeAt(x), offsetX),
  );

  const all = actions(timeline);
  for (const [, act, id] of all) {
    if (id)
      byId(id, HTMLElement).addEventListener("click", () => {
        act();
      });
  }
  document.addEventListener("keydown", (event) => {
    const typed =
      event.target instanceof Element &&
      event.target.closest("#search, select, dialog");
    const shortcut =
      (event.ctrlKey || event.metaKey || event.altKey) &&
      !event.getModifierState("AltGraph");
    const action = all.find(([keys]) => keys.includes(event.key));
    if (typed || shortcut || action === undefined) return;
    event.preventDefault();
    action[1]();
  });
}
