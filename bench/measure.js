import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
export const MAIN = here('../dist/cli/main.js');
export const WITH_MEMORY = ['--import', here('report-memory.js')];

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
export const times = (count, measure) => Array.from({ length: count }, measure);
export const ms = (value) => `${value.toFixed(value < 100 ? 1 : 0)} ms`;

export function timeNode(args, cwd) {
  const began = performance.now();
  const { status, stderr } = spawnSync(process.execPath, args, { cwd, encoding: 'utf8' });
  if (status !== 0) throw new Error(`node ${args.join(' ')} exited with ${status}:\n${stderr}`);
  return {
    ms: performance.now() - began,
    megabytes: Number(/^peak-kilobytes (\d+)/m.exec(stderr)?.[1]) * 1.024e-3,
  };
}

/** Of every process on this machine, since daemons and containers do most of the work. Linux counts in ticks of 10 ms. */
function busyMs() {
  const [user, nice, system, _idle, _waiting, irq, softirq] = readFileSync('/proc/stat', 'utf8')
    .split(/\s+/, 8)
    .slice(1)
    .map(Number);
  return 10 * (user + nice + system + irq + softirq);
}

/** Returns a function that gives the time and the CPU time since now. */
export function startMeasuring() {
  const [began, busy] = [performance.now(), busyMs()];
  return () => ({ ms: performance.now() - began, cpuMs: busyMs() - busy });
}

/** Writes out what earlier work has left in the page cache first, as that would slow etcd. */
export async function measure(work) {
  await execute(['sync']);
  const stop = startMeasuring();
  const output = await work();
  return { ...stop(), output };
}

export const medianOf = (runs) => runs.find((run) => run.ms === median(runs.map((each) => each.ms)));
export const describeRun = (run) => `${ms(run.ms)} (CPU ${ms(run.cpuMs)})`;

/** A row of the report, from the median runs. A miss comes with Launchway's critical path, if it printed one. */
export function comparison(name, ours, theirs, target) {
  const [own, other] = [medianOf(ours), medianOf(theirs)];
  const profile = own.ms / other.ms > target ? (/^Critical path.*/ms.exec(own.output?.stderr ?? '')?.[0] ?? '') : '';
  const detail = `${describeRun(own)} / ${describeRun(other)}\n${profile.replace(/^/gm, '       ')}`;
  return [name, own.ms / other.ms, target, detail.trimEnd()];
}

/** A row of the report: the time for each item at the larger size against that at the smaller. Linear is 1. */
export function growth(command, item, [small, large], [few, many]) {
  const ratio = many.ms / large / (few.ms / small);
  return [`${command}, per ${item}, ${large} / ${small}`, ratio, 1, `${describeRun(many)} / ${describeRun(few)}`];
}

export async function execute([program, ...args], { input = [], env, onErrorText, allowed = [0] } = {}) {
  const child = spawn(program, args, { env: { ...process.env, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (text) => (output[name] += text));
  if (onErrorText) child.stderr.on('data', onErrorText);
  Readable.from(input).pipe(child.stdin.on('error', () => {}));
  const [status] = await once(child, 'close');
  if (allowed.includes(status)) return output;
  throw new Error(`${program} ${args.join(' ')} exited with ${status}:\n${output.stdout}${output.stderr}`);
}
