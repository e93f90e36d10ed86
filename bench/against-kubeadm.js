import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cache, cacheFolder } from '../dist/artifacts/cache.js';
import { openSource } from '../dist/artifacts/open-source.js';
import { readLockFile } from '../dist/config/lock-file.js';
import { Hosts } from '../test/rig/hosts.js';
import { buildStock, IGNORED, KUBECTL } from '../test/rig/stock-cluster.js';
import { comparison, describeRun, execute, MAIN, measure, ms } from './measure.js';

const ROUNDS = 3;
const TARGET = 0.5;
const WORKERS = ['w-1', 'w-2'];

/** New hosts each time, with programs and images staged by `artifacts push`, whoever then builds on them. */
export async function onStagedHosts(controlPlanes, work, { version, main = MAIN } = {}) {
  const hosts = await Hosts.start([...controlPlanes, ...WORKERS]);
  const folder = mkdtempSync(join(tmpdir(), 'launchway-bench-'));
  const file = join(folder, 'cluster.yaml');
  const launchway = (...args) => execute([process.execPath, main, '-f', file, ...args]);
  try {
    const fields = { ...hosts.fields(controlPlanes, WORKERS), artifacts: { source: 'packages' } };
    const write = (wanted) =>
      writeFileSync(
        file,
        JSON.stringify({
          apiVersion: 'launchway/v1',
          kind: 'Cluster',
          name: 'bench',
          kubernetes: { version: wanted },
          ...fields,
        }),
      );
    write(version);
    await launchway('artifacts', 'push', '--yes');
    // Or writing out what was just staged would slow etcd.
    await execute(['sync']);
    await sleep(1000);
    return await work({
      hosts,
      launchway,
      write,
      source: openSource(await readLockFile(file), new Cache(cacheFolder())),
    });
  } finally {
    await hosts.stop();
    rmSync(folder, { recursive: true });
  }
}

const measureApply = ({ launchway }) => measure(() => launchway('apply', '--yes', '--verbose'));

export async function againstKubeadm() {
  const rows = [];
  for (const controlPlanes of [['cp-1'], ['cp-1', 'cp-2', 'cp-3']]) {
    const [stock, ours] = [[], []];
    for (let round = 1; round <= ROUNDS; round++) {
      stock.push(
        await onStagedHosts(controlPlanes, ({ hosts, source }) => buildStock(hosts, controlPlanes, WORKERS, source)),
      );
      ours.push(await onStagedHosts(controlPlanes, measureApply));
      const [theirs, own] = [stock, ours].map((runs) => describeRun(runs.at(-1)));
      console.error(`${controlPlanes.length} + 2, round ${round}: kubeadm ${theirs}, Launchway ${own}`);
    }
    rows.push(comparison(`apply / stock kubeadm, ${controlPlanes.length} + 2 hosts`, ours, stock, TARGET));
  }
  return rows;
}

const [OLD, NEW] = ['1.33.4', '1.34.3'];
const THREE = ['cp-1', 'cp-2', 'cp-3'];
const UPGRADE_TARGET = 0.7;

/** By kubeadm's manual, one node at a time. Its new programs and images are staged before the clock starts. */
async function upgradeStock({ hosts, launchway, write, source }) {
  write(NEW);
  await launchway('artifacts', 'push', '--yes');
  const use = (version, ...programs) =>
    programs.map((name) => `ln -sfn /opt/launchway/${version}/${name} /usr/local/bin/`).join('; ');
  for (const name of [...THREE, ...WORKERS]) await hosts.on(name, use(OLD, 'kubeadm', 'kubelet'));
  await buildStock(hosts, THREE, WORKERS, source);
  await hosts.on('cp-1', `${KUBECTL} delete pod asker`);

  const began = performance.now();
  for (const name of [...THREE, ...WORKERS]) {
    // This CoreDNS is older than any that kubeadm can migrate.
    const options = `${IGNORED},CoreDNSUnsupportedPlugins,CoreDNSMigration --skip-phases addon/coredns`;
    const upgrade = name === 'cp-1' ? `apply v${NEW} --yes` : 'node';
    // The API may be away for a moment after a control plane's kubelet has restarted, and kubeadm then gives up.
    const attempt = `kubeadm upgrade ${upgrade} ${options}`;
    await hosts.on(name, `${use(NEW, 'kubeadm')}; for _ in {1..60}; do ! ${attempt} || exit 0; sleep 1; done; exit 1`);
    const untilDone = (command) => hosts.on('cp-1', `until ${KUBECTL} ${command}; do sleep 0.25; done`);
    await untilDone(`drain ${name} --ignore-daemonsets`);
    await hosts.on(name, `${use(NEW, 'kubelet')}; systemctl restart kubelet`);
    await untilDone(`wait node/${name} --for jsonpath={.status.nodeInfo.kubeletVersion}=v${NEW}`);
    await untilDone(`wait node/${name} --for condition=Ready`);
    await untilDone(`uncordon ${name}`);
  }
  return performance.now() - began;
}

/** Its time includes the staging, the backup and the proof. */
async function upgradeOurs(rig) {
  await rig.launchway('apply', '--yes');
  rig.write(NEW);
  return (await measureApply(rig)).ms;
}

export async function upgradeAgainstKubeadm() {
  const ours = await onStagedHosts(THREE, upgradeOurs, { version: OLD });
  console.error(`Launchway took ${ms(ours)}`);
  const stock = await onStagedHosts(THREE, upgradeStock, { version: OLD });
  return [['upgrade / stock kubeadm, 3 + 2 hosts', ours / stock, UPGRADE_TARGET, `${ms(ours)} / ${ms(stock)}`]];
}
