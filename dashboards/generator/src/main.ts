// Writes the dashboards and rules under a directory. With --check, fails if the
// files there differ instead.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";

import type { Dashboard } from "@grafana/grafana-foundation-sdk/dashboard";
import { stringify } from "yaml";

import { fleet } from "./fleet.ts";
import { drillDown } from "./process.ts";
import { ruleFile } from "./rules.ts";

function toJson(dashboard: Dashboard): string {
  // Links to a panel use its ID.
  dashboard.panels?.forEach((panel, index) => {
    panel.id = index + 1;
  });
  return `${JSON.stringify(dashboard, null, 2)}\n`;
}

const files: Record<string, string> = {
  "grafana/weft-fleet.json": toJson(fleet),
  "grafana/weft-process.json": toJson(drillDown),
  "prometheus/weft.rules.yml": `# Generated from dashboards/generator/src/rules.ts.\n${stringify(ruleFile, { lineWidth: 0 })}`,
};

const { values, positionals } = parseArgs({
  options: { check: { type: "boolean" } },
  allowPositionals: true,
});
for (const [name, text] of Object.entries(files)) {
  const path = join(...positionals, name);
  if (!values.check) {
    writeFileSync(path, text);
  } else if (readFileSync(path, "utf8") !== text) {
    console.error(`dashboards/${name} is out of date: run npm run generate`);
    process.exitCode = 1;
  }
}
