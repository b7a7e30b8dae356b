// The worst delays, and the time by spawn site.

import { causeOf } from "./describe.js";
import { button, byId, make, swatch } from "./dom.js";
import { USES } from "./trace.js";
import { countWords, lengthWords, siteWords } from "./words.js";

/** @import { SiteTotal, Totals } from "./totals.js" */
/** @import { Item, Trace } from "./trace.js" */

const MOST_SITES = 500;

/**
 * @param {Trace} trace
 * @param {(item: Item) => void} goTo
 */
export function showDelays(trace, goTo) {
  const { spans, delays, notes, texts } = trace;
  const entries = Array.from(delays.span, (index, i) => {
    const entry = button(
      "delay",
      () => {
        for (const each of entries)
          each.setAttribute("aria-current", String(each === entry));
        goTo({ table: "spans", index });
      },
      make("b", "", lengthWords(spans.end[index] - spans.begin[index])),
      make("span", "", texts[delays.headline[i]]),
      ...causeOf(trace, index)
        .slice(0, 2)
        .map((line) => make("span", "quiet", line)),
    );
    return entry;
  });
  const [summary, ...rest] = Array.from(notes.words, (words) =>
    make("p", "quiet", texts[words]),
  );
  byId("delays", HTMLElement).replaceChildren(summary, ...entries, ...rest);
}

export class SiteTable {
  #sortedBy = 2;
  #descending = true;

  /**
   * @param {Totals} totals
   * @param {(item: Item) => void} goTo
   * @param {(query: string) => void} find
   */
  constructor(totals, goTo, find) {
    this.totals = totals;
    this.goTo = goTo;
    this.find = find;
  }

  /**
   * @param {SiteTotal} total
   * @returns {HTMLElement}
   */
  #row({ site, fibers, name, uses, worst, worstSpan }) {
    const { trace } = this.totals;
    const label = siteWords(trace, site);
    const caller = trace.texts[trace.sites.caller[site]];
    const first = make(
      "td",
      "",
      swatch(this.totals.colorOf(site)),
      button(
        "link",
        () => {
          this.find(label);
        },
        label,
      ),
      make("span", "quiet", ` ${name > 0 ? trace.texts[name] : caller}`),
    );
    first.title = `${trace.texts[trace.sites.file[site]]}\n${caller}`;
    const cells = [
      countWords(fibers),
      ...uses.map((nanos) => (nanos > 0 ? lengthWords(nanos) : "–")),
      worstSpan < 0
        ? "–"
        : button(
            "link",
            () => {
              this.goTo({ table: "spans", index: worstSpan });
            },
            lengthWords(worst),
          ),
    ];
    return make("tr", "", first, ...cells.map((cell) => make("td", "", cell)));
  }

  /** @returns {SiteTotal[]} */
  #sorted() {
    const { trace, sites } = this.totals;
    const by = this.#sortedBy;
    const key = (/** @type {SiteTotal} */ { fibers, uses, worst }) =>
      [fibers, ...uses, worst][by - 1];
    const names = new Intl.Collator("en", { numeric: true });
    return sites
      .filter(({ fibers }) => fibers > 0)
      .sort(
        (a, b) =>
          (this.#descending ? -1 : 1) *
          (by === 0
            ? names.compare(siteWords(trace, a.site), siteWords(trace, b.site))
            : key(a) - key(b)),
      );
  }

  show() {
    const element = byId("sites", HTMLElement);
    const heads = ["Spawn site", "Fibers", ...USES, "Worst delay"].map(
      (title, column) => {
        const head = make(
          "th",
          "",
          button(
            "",
            () => {
              this.#descending =
                column === this.#sortedBy ? !this.#descending : column > 0;
              this.#sortedBy = column;
              this.show();
              element.querySelectorAll("button")[column].focus();
            },
            title,
          ),
        );
        if (column === this.#sortedBy)
          head.setAttribute(
            "aria-sort",
            this.#descending ? "descending" : "ascending",
          );
        return head;
      },
    );
    const sorted = this.#sorted();
    const rows = sorted.slice(0, MOST_SITES).map((total) => this.#row(total));
    element.replaceChildren(
      make(
        "table",
        "",
        make("thead", "", make("tr", "", ...heads)),
        make("tbody", "", ...rows),
      ),
    );
    if (sorted.length > rows.length) {
      element.append(
        make(
          "p",
          "quiet",
          `And ${countWords(sorted.length - rows.length)} more.`,
        ),
      );
    }
  }
}
