// The pane that describes the selection.

import { rangeOf } from "./columns.js";
import { describe } from "./describe.js";
import { button, byId, make } from "./dom.js";

/** @import { Totals } from "./totals.js" */
/** @import { Item, Trace } from "./trace.js" */

/**
 * @param {Trace} trace
 * @param {number} stack
 * @returns {HTMLElement[]}
 */
function stackList({ frames, texts }, stack) {
  const [low, high] = rangeOf(frames.row, stack);
  const lines = [];
  for (let i = low; i < high; i++) {
    const [name, file] = [texts[frames.name[i]], texts[frames.file[i]]];
    const place =
      file.slice(file.lastIndexOf("/") + 1) +
      (frames.line[i] ? `:${frames.line[i]}` : "");
    const library =
      /^(weft::internal|std|absl)::/.test(name) ||
      file.startsWith("/usr/include/");
    const line = make(
      "li",
      library ? "quiet" : "",
      name,
      make("span", "quiet", ` ${place}`),
    );
    line.title = file;
    lines.push(line);
  }
  return lines.length > 0 ? [make("ol", "", ...lines)] : [];
}

/**
 * @param {Totals} totals
 * @param {Item | undefined} item
 * @param {(item: Item) => void} goTo
 */
export function showDetails(totals, item, goTo) {
  const pane = byId("details", HTMLElement);
  pane.scrollTop = 0;
  if (item === undefined) {
    pane.replaceChildren(
      make("h2", "", "Nothing is selected"),
      make(
        "p",
        "quiet",
        "Click a bar for its stack and its waker, or start from one of the worst delays.",
      ),
      make(
        "p",
        "quiet",
        "The wheel zooms, and dragging moves. Press ? for the rest.",
      ),
    );
    return;
  }
  const { title, facts, stack = 0 } = describe(totals, item);
  const entries = facts.flatMap(([name, words, link]) => [
    make("dt", "", name),
    make(
      "dd",
      "",
      link
        ? button(
            "link",
            () => {
              goTo(link);
            },
            words,
          )
        : words,
    ),
  ]);
  pane.replaceChildren(
    make("h2", "", title),
    make("dl", "", ...entries),
    ...stackList(totals.trace, stack),
  );
}
