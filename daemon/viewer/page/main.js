// Loads the trace and puts the page together.

import { byId, make } from "./dom.js";
import { listen } from "./input.js";
import { SiteTable, showDelays } from "./tables.js";
import { Timeline } from "./timeline.js";
import { Totals } from "./totals.js";
import { readTrace } from "./trace.js";
import { countWords, lengthWords } from "./words.js";

/** @import { Item, Trace } from "./trace.js" */

/** @param {string} words */
function addBanner(words, className = "") {
  byId("banners", HTMLElement).append(make("p", className, words));
}

/** @param {Trace} trace */
function showFacts({ facts, texts }) {
  const service = texts[facts.service[0]];
  document.title = `${service} · Weft trace`;
  byId("service", HTMLElement).textContent = service;
  byId("facts", HTMLElement).textContent = [
    `PID ${facts.pid[0]}`,
    lengthWords(facts.duration[0]),
    countWords(facts.events[0], "event"),
    `${new Date(facts.startMillis[0]).toISOString().slice(0, 19).replace("T", " ")} UTC`,
  ].join(" · ");
  if (facts.cause[0])
    addBanner(
      `Saved by the flight recorder: ${texts[facts.cause[0]]}`,
      "cause",
    );
  if (facts.damage[0])
    addBanner(`Only part of the file could be read: ${texts[facts.damage[0]]}`);
  if (facts.dropped[0]) {
    addBanner(
      `${countWords(facts.dropped[0], "event")} had to be dropped. The times that lack some are tinted red, and the totals fall short.`,
    );
  }
}

function listenToTabs() {
  const tabs = ["delays", "sites"];
  for (const chosen of tabs) {
    byId(`show-${chosen}`, HTMLElement).addEventListener("click", () => {
      for (const tab of tabs) {
        byId(tab, HTMLElement).hidden = tab !== chosen;
        byId(`show-${tab}`, HTMLElement).setAttribute(
          "aria-pressed",
          String(tab === chosen),
        );
      }
    });
  }
}

/** @returns {Promise<void>} */
async function start() {
  const trace = await readTrace();
  const totals = new Totals(trace);
  showFacts(trace);
  const timeline = new Timeline(totals);
  /** @type {(item: Item) => void} */
  const goTo = (item) => {
    timeline.goTo(item);
  };
  showDelays(trace, goTo);
  new SiteTable(totals, goTo, (query) => {
    timeline.searchBox.value = query;
    timeline.search();
  }).show();
  listenToTabs();
  listen(timeline);
}

start().catch((/** @type {unknown} */ error) => {
  byId("facts", HTMLElement).textContent = "";
  addBanner(
    `This page is incomplete, or too large for this browser. ${String(error)}`,
  );
});
