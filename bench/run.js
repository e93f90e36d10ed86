// Measures the figures in docs/testing.md, and exits with 1 if one misses its target.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { converge } from '../dist/engine/execute.js';
import { assess } from '../dist/engine/plan.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const MAIN = here('../dist/cli/main.js');
const CLUSTER = `apiVersion: launchway/v1
kind: Cluster
name: bench
platform: { type: local }
workers: [{ name: general, count: 2 }]
artifacts: { source: packages }
`;

const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
const times = (count, measure) => Array.from({ length: count }, measure);

function timeNode(args, cwd) {
  const began = performance.now();
  const { status, stderr } = spawnSync(process.execPath, args, { cwd, encoding: 'utf8' });
  if (status !== 0) throw new Error(`node ${args.join(' ')} exited with ${status}:\n${stderr}`);
  return {
    ms: performance.now() - began,
    megabytes: Number(/^peak-kilobytes (\d+)/m.exec(stderr)?.[1]) * 1.024e-3,
  };
}

function measureHelp() {
  const pairs = times(21, () => [timeNode([MAIN, '--help']).ms, timeNode(['-e', '0']).ms]);
  return { help: median(pairs.map(([help]) => help)), node: median(pairs.map(([, node]) => node)) };
}

function measureApply() {
  const folder = mkdtempSync(join(tmpdir(), 'launchway-bench-'));
  writeFileSync(join(folder, 'cluster.yaml'), CLUSTER);
  const launchway = (command) => timeNode(['--import', here('report-memory.js'), MAIN, command, '--yes'], folder);
  try {
    const rounds = times(3, () => {
      const round = { first: launchway('apply'), again: times(3, () => launchway('apply')) };
      launchway('destroy');
      return round;
    });
    return {
      first: median(rounds.map(({ first }) => first.ms)),
      again: median(rounds.flatMap(({ again }) => again.map(({ ms }) => ms))),
      megabytes: Math.max(...rounds.flatMap(({ first, again }) => [first, ...again].map((run) => run.megabytes))),
    };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Plans and applies resources that do no work, each of which needs up to three earlier ones. */
async function timeEngine(count) {
  const made = new Set();
  const resources = times(count, (_, index) => ({
    id: `kind${index % 10}/${index}`,
    needs: [index - 1, index >> 1, index >> 4]
      .filter((need) => need >= 0 && need < index)
      .map((need) => `kind${need % 10}/${need}`),
    observe: async () => (made.has(index) ? index : undefined),
    diff: (seen) => (seen === undefined ? { action: 'create', reason: 'absent' } : undefined),
    reconcile: async () => void made.add(index),
  }));
  const step = { id: 'bench', signal: new AbortController().signal, emit() {} };
  const began = performance.now();
  await assess(resources, {}, step);
  const { changes } = await converge(resources, { permit() {} }, step);
  if (changes !== count) throw new Error(`made ${changes} of ${count} resources`);
  return performance.now() - began;
}

async function measureEngine() {
  const pairs = [];
  for (let round = 0; round < 21; round++) pairs.push([await timeEngine(500), await timeEngine(5000)]);
  return { small: median(pairs.map(([small]) => small)), large: median(pairs.map(([, large]) => large)) };
}

const help = measureHelp();
const engine = await measureEngine();
const apply = measureApply();

const ms = (value) => `${value.toFixed(value < 100 ? 1 : 0)} ms`;
const rows = [
  ['no-op apply / first apply', apply.again / apply.first, 0.1, `${ms(apply.again)} / ${ms(apply.first)}`],
  ['--help / node -e 0', help.help / help.node, 3, `${ms(help.help)} / ${ms(help.node)}`],
  ['peak memory of apply, MB', apply.megabytes, 300, ''],
  // 1 is linear and 10 quadratic. The margin is for the garbage collector.
  [
    'engine time per resource, 5,000 / 500',
    engine.large / engine.small / 10,
    2,
    `${ms(engine.large)} / ${ms(engine.small)} in all`,
  ],
];
for (const [name, value, target, detail] of rows) {
  const verdict = value <= target ? 'ok  ' : 'MISS';
  console.log(
    `${verdict} ${name.padEnd(38)} ${value.toPrecision(3).padStart(7)}  at most ${String(target).padEnd(4)} ${detail}`,
  );
  if (verdict === 'MISS') process.exitCode = 1;
}
