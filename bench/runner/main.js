// usage: ./dev bench [WORKLOAD...]
// With no workload it runs them all, and draws the chart of docs/performance.md.
import { writeFileSync } from "node:fs";

import { drawChart, rounded } from "./chart.js";
import { median } from "./measure.js";
import { workloads } from "./workloads.js";

const chosen = process.argv.slice(2);
if (chosen.some((name) => !Object.hasOwn(workloads, name))) {
  console.error(`usage: ./dev bench [WORKLOAD...]\nworkloads: ${Object.keys(workloads).join(" ")}`);
  process.exit(2);
}

const panels = [];
for (const name of chosen.length > 0 ? chosen : Object.keys(workloads)) {
  const { title, figures, run } = workloads[name];
  const samples = await run();
  const [baseline] = Object.values(samples);
  for (const [figure, unit] of Object.entries(figures)) {
    const bars = Object.entries(samples).map(([contender, rounds]) => ({
      name: contender,
      value: median(rounds.map((round) => round[figure])),
      ratio: median(rounds.map((round, index) => round[figure] / baseline[index][figure])),
    }));
    panels.push({ title: `${title}: ${unit}`, bars });
    console.log(`${title}: ${unit}`);
    for (const bar of bars)
      console.log(
        `  ${bar.name.padEnd(20)}${rounded(bar.value).padStart(8)}  ${bar.ratio.toFixed(2)}`,
      );
  }
}
if (chosen.length === 0) writeFileSync("docs/images/performance.svg", drawChart(panels));
