// The sums that stand in for bars too thin to draw.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Bars } from "../../daemon/viewer/page/bars.js";
import { seek } from "../../daemon/viewer/page/columns.js";

const COUNT = 200;
const begin = Float64Array.from({ length: COUNT }, (_, i) => 100 * i);
const end = begin.map((time, i) => time + ((i * 37) % 100));
const color = (i) => ((i * i) % 7) % 3;

test("shares are those of adding up every bar", () => {
  const bars = new Bars({
    times: { begin, end },
    palette: ["", "", ""],
    color,
  });
  const shares = new Float64Array(3);
  for (let low = 0; low < COUNT; low++) {
    const expected = new Float64Array(3);
    for (let high = low + 1; high <= COUNT; high++) {
      expected[color(high - 1)] += end[high - 1] - begin[high - 1];
      bars.share(low, high, shares);
      assert.deepEqual(shares, expected);
    }
  }
});

test("seek finds what a scan finds", () => {
  const sorted = Int32Array.from({ length: 40 }, (_, i) => i >> 2);
  for (let low = 0; low <= 40; low++) {
    for (let high = low; high <= 40; high++) {
      for (let value = -1; value <= 11; value++) {
        let expected = low;
        while (expected < high && sorted[expected] < value) expected++;
        assert.equal(seek(sorted, value, low, high), expected);
      }
    }
  }
});
