// Uses the page as a person would, and looks at its text and pixels.
// daemon/export/sample.h says what the sample holds.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { after, test } from "node:test";

import {
  ACTIVITY_COLORS,
  OFF_CPU_COLORS,
  REGION_COLOR,
  SITE_COLORS,
  STATE_COLORS,
  TASK_COLOR,
} from "../../daemon/viewer/page/palette.js";
import { GUTTER, SCROLLBAR } from "../../daemon/viewer/page/viewport.js";
import { drawn, launch, open, pathOf, subject, weftctl } from "./harness.js";

const [RUNNABLE, RUNNING, BLOCKED, WAITING] = STATE_COLORS;
// Heights in the sample's panes, where no label is.
const [P0, P1, P1_STRIP, THREAD_STRIP] = [27, 63, 67, 20];
const [BOSS, OUTER, INNER, HELPER] = [16, 34, 52, 70];

subject(["sample", "sample"]);
subject(["waits"], { WEFTDEBUG: "trace=waits" });
const browser = await launch();
after(() => browser.close());

function pageTest(name, trace, body) {
  test(name, async () => {
    const file = typeof trace === "string" ? trace : trace();
    const page = await open(browser, weftctl("trace", "view", file));
    await body(page);
    assert.deepEqual(page.problems, []);
    await page.close();
  });
}

async function text(page, selector) {
  await drawn(page);
  return (await page.innerText(selector)).replace(/\s+/g, " ");
}

/** Where a share of the way along a pane is, in its canvas. */
function at(percent, y) {
  return {
    x: Math.round(GUTTER + ((1400 - GUTTER - SCROLLBAR) * percent) / 100),
    y,
  };
}

async function colors(page, pane, { x, y }, width = 1, height = 1) {
  await drawn(page);
  return page.$eval(
    `#${pane} canvas`,
    (canvas, box) => {
      // Reading the page's own canvas would make the browser warn.
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext(
        "2d",
      );
      copy.drawImage(canvas, 0, 0);
      const pixels = new DataView(copy.getImageData(...box).data.buffer);
      return Array.from(
        { length: box[2] * box[3] },
        (_, i) =>
          `#${pixels
            .getUint32(4 * i)
            .toString(16)
            .padStart(8, "0")
            .slice(0, 6)}`,
      );
    },
    [x, y, width, height],
  );
}

async function click(page, pane, position) {
  await page.click(`#${pane} canvas`, { position });
  return text(page, "#details");
}

async function find(page, query) {
  await page.fill("#search", query);
  await page.press("#search", "Enter");
  return `${await text(page, "#found")}: ${await text(page, "#details")}`;
}

pageTest("draws each state at its time", "sample", async (page) => {
  for (const [pane, percent, y, color] of [
    ["procs", 22, P0, SITE_COLORS[0]],
    ["procs", 57, P1, SITE_COLORS[1]],
    ["procs", 75, P1, BLOCKED],
    ["procs", 5, P1_STRIP, ACTIVITY_COLORS[1]],
    ["threads", 22, THREAD_STRIP, OFF_CPU_COLORS[1]],
    ["tasks", 30, 16, TASK_COLOR],
    ["fibers", 37, BOSS, RUNNING],
    ["fibers", 33, OUTER, REGION_COLOR],
    ["fibers", 25, INNER, REGION_COLOR],
    ["fibers", 18, HELPER, RUNNING],
    ["fibers", 28, HELPER, WAITING],
    ["fibers", 38, HELPER, RUNNABLE],
  ]) {
    assert.deepEqual(
      await colors(page, pane, at(percent, y)),
      [color],
      `${pane} at ${percent}`,
    );
  }
  // Only the P that lost events is tinted.
  assert.notDeepEqual(await colors(page, "procs", at(45, P0)), ["#000000"]);
  assert.deepEqual(await colors(page, "procs", at(45, P1)), ["#000000"]);
  assert.match(await text(page, "#banners"), /^77 events had to be dropped/);
  // The arrow from P0 at 5 to P1 at 10 crosses between their rows.
  const between = await colors(page, "procs", at(7, 37), 12);
  assert.ok(between.some((color) => color !== "#000000"));
});

pageTest(
  "describes what is clicked, and links to the waker",
  "sample",
  async (page) => {
    assert.match(
      await click(page, "fibers", at(25, HELPER)),
      /^Waiting for 10.0 ms \(chan receive\) Fiber helper #2 Woken by boss #1 .*In task checkout .*Take queue.cc:21 Work work.cc:7$/,
    );
    await page.keyboard.press("]");
    assert.match(await text(page, "#details"), /^Runnable for 20.0 ms/);
    await page.click("#details >> text=boss #1");
    assert.match(
      await text(page, "#details"),
      /^Running for 40.0 ms Fiber boss #1 .*On P0, thread 100/,
    );
    assert.match(
      await click(page, "procs", at(9, 39)),
      /^P1: stole 1 fiber from P0/,
    );
    assert.match(
      await click(page, "threads", at(22, THREAD_STRIP)),
      /by backup \(PID 999\)/,
    );
    assert.match(
      await click(page, "fibers", at(20, INNER)),
      /^Region inner, for 16.0 ms/,
    );
    assert.match(await text(page, "#tip"), /^Region inner/);
    assert.match(
      await click(page, "fibers", { x: 50, y: HELPER }),
      /^helper #2 Spawned at main.cc:42 .*Running 25.0 ms Runnable 25.0 ms/,
    );
    await page.keyboard.press("Escape");
    assert.match(await text(page, "#details"), /^Nothing is selected/);
  },
);

pageTest("zooms and moves by mouse and keyboard", "sample", async (page) => {
  const { y: top } = await page.locator("#procs canvas").boundingBox();
  const drag = async (from, to) => {
    await page.mouse.move(at(from).x, top + P1);
    await page.mouse.down();
    await page.mouse.move(at(to).x, top + P1, { steps: 3 });
    await page.mouse.up();
  };
  const middle = async () => (await colors(page, "procs", at(50, P1)))[0];
  await page.keyboard.down("Shift");
  await drag(50, 75);
  await page.keyboard.up("Shift");
  assert.equal(await text(page, "#range"), "25.0 ms of 100 ms in view");
  assert.equal(await middle(), BLOCKED);
  await drag(10, 30);
  assert.equal(await middle(), SITE_COLORS[1]);
  for (const key of "dd") await page.keyboard.press(key);
  assert.equal(await middle(), BLOCKED);
  await page.keyboard.press("w");
  assert.match(await text(page, "#range"), /^15.6 ms/);
  await page.mouse.wheel(0, 100);
  await page.waitForSelector("#range >> text=25.0 ms");
  await page.click("#zoom-all");
  assert.match(await text(page, "#range"), /^100 ms/);
  await page.dblclick("#procs canvas", { position: at(70, P1) });
  assert.match(await text(page, "#range"), /^40.0 ms/);
  await page.keyboard.press("?");
  assert.ok(await page.isVisible("#help"));
});

pageTest("searches everything", "sample", async (page) => {
  assert.match(await find(page, " HELPER "), /^1 of 1: helper #2/);
  assert.equal(await text(page, "#fibers .head > button"), "1 of 3 fibers");
  assert.match(await find(page, "#1"), /^1 of 1: boss #1/);
  assert.match(await find(page, "main.cc:4"), /^1 of 1: boss #1/);
  assert.match(await find(page, "checkout"), /^1 of 1: Task checkout/);
  assert.match(await find(page, "outer"), /^1 of 1: Region outer/);
  assert.match(await find(page, "paid"), /^1 of 1: Log: /);
  assert.match(await find(page, "take"), /^1 of 1: Waiting for 10.0 ms/);
  assert.match(await find(page, "work"), /^1 of 3: Waiting .* \(sleep\)/);
  await page.click("#next");
  assert.match(await text(page, "#details"), /chan receive/);
  await page.click("#previous");
  await page.keyboard.press("N");
  assert.match(await text(page, "#details"), /^Blocked for 20.0 ms/);
  assert.match(await find(page, "nothing("), /^No match/);
});

pageTest("lists delays and spawn sites", "sample", async (page) => {
  await page.click(".delay");
  assert.match(await text(page, "#details"), /^Runnable for 20.0 ms .* Cause /);
  assert.match(await text(page, "#range"), /^40.0 ms/);
  await page.click("#show-sites");
  const first = () => text(page, "tbody tr");
  assert.match(await first(), /^main.cc:4 boss 1 40.0 ms/);
  await page.click("th >> text=Runnable");
  assert.equal(
    await first(),
    "main.cc:42 helper 1 25.0 ms 25.0 ms 20.0 ms 10.0 ms – – 20.0 ms",
  );
  await page.click("th >> text=Runnable");
  assert.match(await first(), /^main.cc:4 /);
  await page.click("td >> text=main.cc:42");
  assert.equal(await text(page, "#found"), "1 fiber");
});

pageTest("keeps users' text as text", "sample", async (page) => {
  assert.equal(await text(page, "h1"), "</script><h2>service");
  assert.match(
    await find(page, "<b>"),
    /: <!--<\/script>\\xff\\x0aé #3 Spawned at <b>.cc:9/,
  );
  assert.match(
    await find(page, "<img"),
    /Log: <img src=x onerror=alert\(1\)> paid/,
  );
  assert.equal(await page.locator("img, h1 *, td b").count(), 0);
});

pageTest("shows a real trace", "waits", async (page) => {
  assert.equal(await text(page, "#banners"), "");
  assert.match(
    await find(page, "AwaitParcel"),
    /Waiting .* Fiber porter #\d+ Woken by .* In task delivery .*AwaitParcel subject.cc:\d+/,
  );
  assert.match(await find(page, "VisitKernel"), /Blocked for .*VisitKernel/);
  assert.match(await find(page, "</script>"), /: <\/script>\\xff<b> #/);
  assert.match(await find(page, "from a thread"), /Log: from a thread/);
});

function crowd() {
  subject(["crowd", "30000"], { WEFTDEBUG: "trace=crowd,tracebuffer=64" });
  return "crowd";
}

pageTest("reaches the last of many fibers", crowd, async (page) => {
  assert.equal(await text(page, "#fibers .head > button"), "30,001 fibers");
  await page.selectOption("#order", "age");
  const first = await click(page, "fibers", { x: 50, y: 9 });
  const { width, height } = await page.locator("#fibers canvas").boundingBox();
  await click(page, "fibers", { x: width - 5, y: height - 2 });
  const last = await click(page, "fibers", { x: 50, y: height - 12 });
  const id = (words) => Number(/#(\d+)/.exec(words)[1]);
  assert.ok(id(last) - id(first) > 28000, `${first}, ${last}`);
  await page.keyboard.press("f");
  assert.match(
    await text(page, "#fibers .head > button"),
    /^[\d,]+ of 30,001 fibers/,
  );
});

function dense() {
  subject(["dense", "dense"]);
  return "dense";
}

pageTest(
  "stacks the shares of turns too short to draw",
  dense,
  async (page) => {
    const shares = [
      [WAITING, 7],
      [RUNNING, 5],
      [RUNNABLE, 3],
    ];
    assert.deepEqual(
      await colors(page, "fibers", at(50, 2), 1, 15),
      shares.flatMap(([color, pixels]) => Array(pixels).fill(color)),
    );
  },
);

function cutAt(share) {
  return () => {
    const whole = readFileSync(pathOf("sample"));
    writeFileSync(pathOf("cut"), whole.subarray(0, whole.length * share));
    return "cut";
  };
}

for (const share of [0.2, 0.7]) {
  pageTest(
    `says that only ${share} of a file is there`,
    cutAt(share),
    async (page) => {
      assert.match(
        await text(page, "#banners"),
        /^Only part of the file could be read: /,
      );
      assert.match(await text(page, "#range"), /in view$/);
    },
  );
}

test("says so if the page itself is cut", async () => {
  const whole = readFileSync(pathOf(weftctl("trace", "view", "sample")));
  writeFileSync(pathOf("half.html"), whole.subarray(0, whole.length - 2000));
  const page = await open(browser, "half.html");
  assert.match(await text(page, "#banners"), /^This page is incomplete/);
});
