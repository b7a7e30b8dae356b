// The state of the page: what is in view, selected and searched for.

import { Axis } from "./axis.js";
import { showDetails } from "./details.js";
import { byId } from "./dom.js";
import { FiberList } from "./fiber_list.js";
import { Pane } from "./pane.js";
import { Search } from "./search.js";
import {
  fiberSection,
  procSection,
  taskSection,
  threadSection,
} from "./sections.js";
import { fiberOf } from "./trace.js";
import { Viewport } from "./viewport.js";
import { lengthWords } from "./words.js";

/** @import { Totals } from "./totals.js" */
/** @import { Item } from "./trace.js" */

/** How long the view must rest before the fibers' rows change under it. */
const SETTLE_MILLIS = 250;

export class Timeline {
  /** @type {Item | undefined} */
  selection;
  /** @type {[number, number] | undefined} A range that is being chosen. */
  band;
  /** @type {Search | undefined} */
  #search;
  #frame = 0;
  #settling = 0;
  #alive = byId("alive", HTMLInputElement);
  #order = byId("order", HTMLSelectElement);
  searchBox = byId("search", HTMLInputElement);

  /** @param {Totals} totals */
  constructor(totals) {
    const { trace } = totals;
    this.totals = totals;
    this.view = new Viewport(trace.facts.duration[0], () => {
      clearTimeout(this.#settling);
      this.#settling = setTimeout(() => {
        this.#listFibers();
      }, SETTLE_MILLIS);
      this.redraw();
    });
    this.axis = new Axis(trace, this.view);
    this.list = new FiberList(totals);
    this.panes = [
      procSection(totals, this.view),
      threadSection(totals),
      ...(trace.taskLanes.row.length > 0 ? [taskSection(totals)] : []),
      fiberSection(totals, this.list),
    ].map(
      (section) =>
        new Pane(section, totals, this.view, () => {
          this.redraw();
        }),
    );
    this.fibers = this.panes[this.panes.length - 1];
    byId("panes", HTMLElement).append(
      ...this.panes.map(({ element }) => element),
    );

    const options = byId("fiber-options", HTMLElement);
    options.hidden = false;
    this.fibers.head.append(options);
    options.addEventListener("change", () => {
      this.#listFibers();
      this.fibers.scrollTo(0);
    });
    const resized = new ResizeObserver(() => {
      for (const pane of this.panes) pane.scrollTo(pane.scroll);
    });
    for (const { canvas } of this.panes) resized.observe(canvas);
    this.#listFibers();
    this.select(undefined);
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#draw();
    });
  }

  #draw() {
    const { view, selection } = this;
    view.width = Math.max(this.axis.ruler.clientWidth, 1);
    const selected =
      selection && selection.table !== "fibers"
        ? this.totals.timesOf(selection)
        : undefined;
    this.axis.draw(this.band);
    for (const pane of this.panes) pane.draw(selection, this.band ?? selected);
    byId("range", HTMLElement).textContent = this.band
      ? `${lengthWords(this.band[1] - this.band[0])} chosen`
      : `${lengthWords(view.length)} of ${lengthWords(view.duration)} in view`;
  }

  /** The selected fiber keeps its place on the screen, if it has one. */
  #listFibers() {
    const { list, fibers, view } = this;
    const kept = this.selection
      ? fiberOf(this.totals.trace, this.selection)
      : 0;
    const before =
      kept && list.rowOf[kept] >= 0 ? fibers.middleOf(list.rowOf[kept]) : -1;
    list.update(
      this.#order.value,
      this.#alive.checked ? [view.begin, view.end] : [0, view.duration],
      this.#search?.fibers,
      kept,
    );
    if (before >= 0 && before <= fibers.canvas.clientHeight) {
      fibers.scroll += fibers.middleOf(list.rowOf[kept]) - before;
    }
    fibers.fit();
  }

  /** @param {Item | undefined} item */
  select(item) {
    this.selection = item;
    showDetails(this.totals, item, (link) => {
      this.goTo(link, false);
    });
    this.redraw();
    if (item === undefined) return;
    const fiber = fiberOf(this.totals.trace, item);
    if (this.list.rowOf[fiber] < 0) this.#listFibers();
    for (const pane of this.panes) pane.reveal(item);
  }

  /**
   * Selects an item and brings it into view.
   * @param {Item} item
   * @param {boolean} zoom If not, the view stays if the item can be made out.
   */
  goTo(item, zoom = true) {
    const { view } = this;
    const [begin, end] = this.totals.timesOf(item);
    const outside = end < view.begin || begin > view.end;
    const tiny = end > begin && view.xOf(end) - view.xOf(begin) < 1;
    if (zoom || tiny) view.frame(begin, end);
    else if (outside) view.frame(begin, begin);
    this.selection = item;
    this.#listFibers();
    this.select(item);
  }

  /**
   * Selects the span before or after the selected one, in its fiber.
   * @param {1 | -1} direction
   */
  stepSpan(direction) {
    const { row } = this.totals.trace.spans;
    if (this.selection === undefined) return;
    const { table, index } = this.selection;
    const fiber = fiberOf(this.totals.trace, this.selection);
    const next = table === "spans" ? index + direction : row.indexOf(fiber);
    if (row[next] === fiber) this.goTo({ table: "spans", index: next }, false);
  }

  /** Follows the search box. */
  search() {
    const query = this.searchBox.value;
    if (query === (this.#search?.query ?? "")) return;
    this.#search = query.trim()
      ? new Search(this.totals.trace, query)
      : undefined;
    byId("found", HTMLElement).textContent = this.#search?.words() ?? "";
    this.#listFibers();
    this.fibers.scrollTo(0);
  }

  /** @param {1 | -1} direction */
  stepMatch(direction) {
    this.search();
    const item = this.#search?.step(direction);
    if (item) this.goTo(item);
    byId("found", HTMLElement).textContent = this.#search?.words() ?? "";
  }
}
