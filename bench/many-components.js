// What each command costs with 1 and with 50 small charts, on a local cluster of one node.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execute, growth, MAIN, measure, times } from './measure.js';

const SIZES = [1, 50];
const COMMANDS = [
  'validate',
  'component render',
  'plan',
  'component apply --yes',
  'component list',
  'status',
  'doctor',
  'health',
  'plan --verbose',
  'apply --yes',
];
const LABELS = { plan: 'plan before installing', 'plan --verbose': 'plan with no changes' };

function writeChart(folder, name) {
  mkdirSync(join(folder, name, 'templates'), { recursive: true });
  writeFileSync(join(folder, name, 'Chart.yaml'), JSON.stringify({ apiVersion: 'v2', name, version: '1.0.0' }));
  const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { of: '{{ .Release.Name }}' } };
  writeFileSync(join(folder, name, 'templates/settings.yaml'), JSON.stringify(object));
  return { name, chart: `./${name}` };
}

async function measureCommands(count) {
  const folder = mkdtempSync(join(tmpdir(), 'launchway-bench-'));
  const file = join(folder, 'cluster.yaml');
  const launchway = (command) => execute([process.execPath, MAIN, '-f', file, ...command.split(' ')]);
  const cluster = { apiVersion: 'launchway/v1', kind: 'Cluster', name: 'bench', platform: { type: 'local' } };
  const write = (components) =>
    writeFileSync(file, JSON.stringify({ ...cluster, artifacts: { source: 'packages' }, components }));
  try {
    write([]);
    await launchway('apply --yes');
    write(times(count, (_, index) => writeChart(folder, `chart-${index}`)));
    const runs = [];
    for (const command of COMMANDS) runs.push(await measure(() => launchway(command)));
    return runs;
  } finally {
    await launchway('destroy --yes');
    rmSync(folder, { recursive: true });
  }
}

export async function manyComponents() {
  const [few, many] = [await measureCommands(SIZES[0]), await measureCommands(SIZES[1])];
  return COMMANDS.map((command, at) => growth(LABELS[command] ?? command, 'component', SIZES, [few[at], many[at]]));
}
