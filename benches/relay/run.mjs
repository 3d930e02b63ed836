// A chat product's load: many replies at once, each streamed token by token from an agent to one reader.
// Usage: run.mjs [--binary PATH] [--rounds N] [--replies N] [--db URL] [RELAY...]. Exits 1 if a target is missed.
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { startAgent } from "./agent.mjs";
import { readReply } from "./chats.mjs";
import { freePort, stop, usage } from "./processes.mjs";
import { RELAYS } from "./relays.mjs";

/** @typedef {Record<string, number>} Figures */
/** @typedef {[relay: string, figure: string, atMost: number, timesThatOf?: string]} Target */

/** @type {Target[]} */
const LATENCY_TARGETS = [["missions", "p99Ms", 1, "resumable-stream"]];
/** @type {Target[]} */
const TARGETS_FOR_400 = [
  ["missions", "cpuUsPerToken", 2.5, "nginx"],
  ["missions", "cpuUsPerToken", 0.6, "resumable-stream"],
  ["missions", "diskBytesPerToken", 1000],
  ["signed-in", "cpuUsPerToken", 1.25, "missions"],
  ["postgres", "p99Ms", 100],
];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    binary: { type: "string", default: `${import.meta.dirname}/../../target/release/missions` },
    rounds: { type: "string", default: "3" },
    replies: { type: "string", default: "400" },
    db: { type: "string" },
  },
});
const [rounds, replies] = [Number(values.rounds), Number(values.replies)];
const offered = Object.keys(RELAYS).filter((name) => name !== "postgres" || values.db);
const names = positionals.length > 0 ? positionals : offered;
if (
  ![rounds, replies].every((count) => Number.isInteger(count) && count > 0) ||
  names.some((name) => !offered.includes(name))
) {
  console.error(`--rounds and --replies take a number above 0, and the relays are ${offered.join(", ")}`);
  process.exit(2);
}
const agent = await startAgent();

/** @type {(numbers: number[], share: number) => number} */
const quantile = (numbers, share) => Float64Array.from(numbers).sort()[Math.floor(numbers.length * share)];

/** @type {(relay: import("./relays.mjs").Relay) => Promise<Figures>} */
async function measure(relay) {
  const [port, folder] = [await freePort(), mkdtempSync(`${tmpdir()}/missions-bench-`)];
  const children = await relay.start({ port, folder, agent, replies, binary: resolve(values.binary), db: values.db });
  try {
    const turns = [];
    const run = randomUUID().slice(0, 4);
    for (let n = 0; n < replies; n++) turns.push(await relay.turn(port, `${run}-${n}`));
    /** @type {number[]} */
    const latencies = [];
    const [before, began] = [usage(children), performance.now()];
    // They begin within one second.
    await Promise.all(turns.map((turn, n) => sleep((n * 1000) / replies).then(() => readReply(port, turn, latencies))));
    const after = usage(children);
    return {
      cpuUsPerToken: (after.cpuUs - before.cpuUs) / latencies.length,
      diskBytesPerToken: (after.diskBytes - before.diskBytes) / latencies.length,
      p50Ms: quantile(latencies, 0.5),
      p99Ms: quantile(latencies, 0.99),
      seconds: (performance.now() - began) / 1000,
      peakMib: after.peakMib,
    };
  } finally {
    for (const child of children) await stop(child);
    rmSync(folder, { recursive: true });
  }
}

/** @type {(runs: Figures[]) => Figures} */
function mediansOf(runs) {
  const median = (/** @type {string} */ figure) =>
    quantile(
      runs.map((run) => run[figure]),
      0.5,
    );
  return Object.fromEntries(Object.keys(runs[0]).map((figure) => [figure, Number(median(figure).toFixed(1))]));
}

const runs = new Map(names.map((name) => [name, /** @type {Figures[]} */ ([])]));
for (let round = 0; round < rounds; round++) {
  for (const [name, figures] of runs) {
    const failed = (/** @type {unknown} */ cause) => Promise.reject(new Error(`${name} failed a round`, { cause }));
    figures.push(await measure(RELAYS[name]).catch(failed));
  }
}
const medians = Object.fromEntries([...runs].map(([name, figures]) => [name, mediansOf(figures)]));
console.table(medians);

for (const [relay, figure, atMost, base] of [...(replies === 400 ? TARGETS_FOR_400 : []), ...LATENCY_TARGETS]) {
  if (!runs.has(relay) || (base && !runs.has(base))) continue;
  const value = medians[relay][figure] / (base ? medians[base][figure] : 1);
  const verdict = value <= atMost ? "met" : "MISSED";
  console.log(`${relay} ${figure}: ${value.toFixed(2)}${base ? ` x ${base}` : ""}, at most ${atMost}: ${verdict}`);
  if (value > atMost) process.exitCode = 1;
}
