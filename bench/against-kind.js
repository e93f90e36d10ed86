import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Cache, cacheFolder } from '../dist/artifacts/cache.js';
import { openSource } from '../dist/artifacts/open-source.js';
import { readLockFile } from '../dist/config/lock-file.js';
import { startDocker } from '../test/rig/docker.js';
import { prepareKind } from './kind-rig.js';
import { comparison, describeRun, execute, MAIN, measure } from './measure.js';

const ROUNDS = 3;
const TARGET = 0.5;
const WORKERS = 2;
const APP = 'app:dev';

const CLUSTER = `apiVersion: launchway/v1
kind: Cluster
name: bench
platform: { type: local, engine: docker }
workers: [{ name: general, count: ${WORKERS} }]
artifacts: { source: packages }
`;

/** Loads an image of 100 MB, and then measures loading it again with a small layer changed. */
async function measureReload(context, load) {
  const build = () => {
    writeFileSync(join(context, 'small'), randomBytes(10_000));
    return execute(['docker', 'build', '--tag', APP, context]);
  };
  await build();
  await load(APP);
  await build();
  return measure(() => load(APP));
}

export async function againstKind() {
  const docker = await startDocker();
  const folder = mkdtempSync(join(tmpdir(), 'launchway-bench-'));
  const [file, context] = [join(folder, 'cluster.yaml'), join(folder, 'app')];
  const launchway = (...args) => execute([process.execPath, MAIN, '-f', file, '--verbose', ...args]);
  try {
    writeFileSync(file, CLUSTER);
    mkdirSync(context);
    writeFileSync(join(context, 'large'), randomBytes(100_000_000));
    writeFileSync(join(context, 'Dockerfile'), 'FROM scratch\nCOPY large /\nCOPY small /\n');

    console.error(`With no node image: Launchway ${describeRun(await measure(() => launchway('apply', '--yes')))}`);
    const base = (await execute(['docker', 'inspect', '--format', '{{.Image}}', 'bench_gateway'])).stdout.trim();
    await launchway('destroy', '--yes');
    const source = openSource(await readLockFile(file), new Cache(cacheFolder()));
    const kind = await prepareKind(folder, base, source, WORKERS);

    const runs = { create: [], kindLoad: [], apply: [], load: [], start: [] };
    for (let round = 1; round <= ROUNDS; round++) {
      runs.create.push(await measure(() => kind.create()));
      runs.kindLoad.push(await measureReload(context, kind.load));
      await kind.delete();
      runs.apply.push(await measure(() => launchway('apply', '--yes')));
      runs.load.push(await measureReload(context, (image) => launchway('image', 'load', image)));
      await launchway('stop');
      runs.start.push(await measure(() => launchway('start')));
      await launchway('destroy', '--yes');
      const latest = Object.entries(runs).map(([name, all]) => `${name} ${describeRun(all.at(-1))}`);
      console.error(`Round ${round}: ${latest.join(', ')}`);
    }
    return [
      comparison(`apply / kind, 1 + ${WORKERS} on Docker`, runs.apply, runs.create, TARGET),
      comparison('start / first apply', runs.start, runs.apply, TARGET),
      comparison('image load / kind load docker-image', runs.load, runs.kindLoad, TARGET),
    ];
  } finally {
    await execute(['sh', '-c', 'docker ps --all --quiet | xargs -r docker rm --force']);
    await docker.stop();
    rmSync(folder, { recursive: true });
  }
}
