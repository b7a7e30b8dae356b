// Times the exports and the page on two real traces of 5,000,000 events.

import assert from "node:assert/strict";
import { statSync } from "node:fs";

import { drawn, launch, open, pathOf, subject, weftctl } from "./harness.js";

const SUBJECTS = { turns: "835000", crowd: "1000000" };

async function timed(step) {
  const start = performance.now();
  const result = await step();
  return [result, `${((performance.now() - start) / 1e3).toFixed(2)} s`];
}

/** From each key until the frame that it causes has been rendered. */
function frameTimes(page, keys) {
  return page.evaluate(
    async (keys) => {
      const times = [];
      for (const key of keys) {
        document.dispatchEvent(new KeyboardEvent("keydown", { key }));
        const start = await new Promise((done) => requestAnimationFrame(done));
        await new Promise((done) => setTimeout(done));
        times.push(performance.now() - start);
      }
      return times.sort((a, b) => a - b);
    },
    [...keys],
  );
}

const browser = await launch();
for (const [kind, count] of Object.entries(SUBJECTS)) {
  const row = {};
  const size = (file) => `${(statSync(pathOf(file)).size / 1e6).toFixed(1)} MB`;
  subject([kind, count], { WEFTDEBUG: `trace=${kind},tracebuffer=128` });
  row.trace = size(kind);
  for (const format of ["perfetto", "sched"]) {
    const [file, time] = await timed(() =>
      weftctl("trace", "export", kind, `--format=${format}`),
    );
    row[format] = `${time}, ${size(file)}`;
  }
  const [file, time] = await timed(() => weftctl("trace", "view", kind));
  row.view = `${time}, ${size(file)}`;
  const [page, load] = await timed(() => open(browser, file));
  row.load = load;
  row.holds = `${await page.innerText("#facts")}, ${await page.innerText("#fibers .head > button")}`;
  assert.equal(await page.innerText("#banners"), "");

  const times = await frameTimes(page, "wad".repeat(30) + "sad".repeat(30));
  row.frame = `median ${times[times.length / 2].toFixed(1)} ms, longest ${times.at(-1).toFixed(1)} ms`;
  await page.fill("#search", "subject");
  [, row.search] = await timed(async () => {
    await page.press("#search", "Enter");
    await drawn(page);
  });
  assert.deepEqual(page.problems, []);
  await page.close();
  console.log(kind, row);
}
await browser.close();
