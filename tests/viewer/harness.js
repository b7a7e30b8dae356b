// Makes traces and their pages in a directory of its own, and opens them.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const work = mkdtempSync(join(tmpdir(), "weft-viewer-"));
process.on("exit", () => rmSync(work, { recursive: true }));

export const pathOf = (name) => join(work, name);

function run(program, args, env = {}) {
  return execFileSync(resolve("bazel-bin", program), args, {
    cwd: work,
    env: { ...process.env, ...env },
    encoding: "utf8",
    stdio: "pipe",
  });
}

export const subject = (args, env) => run("tests/viewer/subject", args, env);
export const weftctl = (...args) => run("daemon/weftctl/weftctl", args).trim();

export function launch() {
  return chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-gpu", "--disable-quic"],
  });
}

/** Waits until what has been asked for is drawn. */
export function drawn(page) {
  return page.evaluate(
    () => new Promise((done) => requestAnimationFrame(() => setTimeout(done))),
  );
}

/** `page.problems` collects errors, dialogs and requests for other things. */
export async function open(browser, file) {
  const page = await browser.newPage({
    viewport: { width: 1400, height: 900 },
    offline: true,
  });
  const url = pathToFileURL(pathOf(file)).href;
  page.setDefaultTimeout(120_000);
  page.problems = [];
  page.on("pageerror", (error) => page.problems.push(error.stack));
  page.on("dialog", (dialog) => page.problems.push(dialog.message()));
  page.on("console", (message) => page.problems.push(message.text()));
  page.on("request", (request) => {
    if (request.url() !== url) page.problems.push(request.url());
  });
  await page.goto(url);
  await page.waitForSelector("#range:not(:empty), #banners p");
  await drawn(page);
  return page;
}
