// The features of `bench/features.cpp`. They are too many for the chart, so they get a table, with the worst first.
import { rounded } from "./chart.js";
import { byRunning, median } from "./measure.js";
import { bin, makeCertificate, oneCore, peers, wasmtime } from "./setting.js";

/** @type {Record<string, import("./workloads.js").Workload>} */
export const featureWorkloads = {
  features: {
    title: "Every other feature",
    figures: {},
    async run() {
      makeCertificate();
      const grants = ["-S", "allow-ip-name-lookup", "--dir", peers];
      const samples = await byRunning(
        {
          Go: [...oneCore, `${peers}/go`, "features", peers],
          native: [...oneCore, `${bin}/features`, peers],
          wasm: [...oneCore, ...wasmtime, ...grants, "build/wasip3/bin/features.wasm", peers],
        },
        3,
      );
      /** @type {(contender: string, name: string) => number} */
      const time = (contender, name) => median(samples[contender].map((round) => round[name]));
      /** @type {(contender: string, name: string) => number} */
      const ratio = (contender, name) => time(contender, name) / time("Go", name);
      console.log(`${"Feature and size".padEnd(28)}${"Go, ns".padStart(12)}  native    wasm`);
      for (const name of Object.keys(samples.Go[0]).sort(
        (a, b) => ratio("native", b) - ratio("native", a),
      )) {
        const ratios = ["native", "wasm"].map((each) =>
          (ratio(each, name) ? ratio(each, name).toFixed(2) : "").padStart(8),
        );
        console.log(name.padEnd(28) + rounded(time("Go", name)).padStart(12) + ratios.join(""));
      }
      return samples;
    },
  },
};
