import { createWriteStream, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { imageArchive, layerOf } from '../../src/artifacts/image-archive.ts';
import { execute, MAIN, start } from '../support/cli.ts';
import { expectGoldenFiles, expectGoldenGraph } from '../support/golden.ts';
import {
  cachedFile,
  engineContents,
  eventually,
  NOTHING,
  podman,
  readyNodes,
  TestCluster,
  workers,
} from '../support/test-cluster.ts';

// One cluster of a control plane and two workers, through its whole life. The tests run in order.

const cluster = new TestCluster('life', {
  platform: { type: 'local', ports: [{ host: 18080, node: 30080 }] },
  artifacts: { source: 'packages', images: ['./my app.tar.gz'] },
  ...workers(2),
});
let kubectl;
let settingsBefore;

/** Every setting that can be written, apart from counters and the sealed network's own. */
async function kernelSettings() {
  const script = 'find /proc/sys -path /proc/sys/net -prune -o -type f -perm -600 -exec grep -sH "" {} +';
  const { stdout } = await execute(['sh', '-c', script]);
  return stdout.split('\n').filter((line) => !line.includes('ns_last_pid'));
}

async function writeImage(name) {
  const { source } = cluster;
  const busybox = await cachedFile(source, 'debian', 'busybox.tar');
  const archive = imageArchive([{ name, layers: [layerOf(busybox)] }], source.nodeRoot.architecture);
  await pipeline(archive.read(), createGzip(), createWriteStream(join(cluster.folder, 'my app.tar.gz')));
}

function runPod(name, nodeName, script) {
  const overrides = JSON.stringify({ spec: { nodeName, terminationGracePeriodSeconds: 0 } });
  return kubectl('run', name, '--image=my-app:1', `--overrides=${overrides}`, '--command', '--', 'sh', '-c', script);
}

const fetchByName = () => kubectl('exec', 'client', '--', 'timeout', '3', 'wget', '-qO-', 'http://server');

beforeAll(async () => {
  settingsBefore = await kernelSettings();
  await writeImage('my-app:1');
});
afterAll(() => cluster.run('destroy', '--yes'));

describe('the first apply', () => {
  test('is refused without a terminal or --yes, and for a plan other than the expected one', async () => {
    expect(await cluster.run('plan', '--exit-code')).toMatchObject({ status: 3 });
    expect(await cluster.run('apply')).toMatchObject({ status: 2, codes: ['confirmation-required'] });
    expect(await cluster.run('apply', '--yes', '--expect', 'f00')).toMatchObject({
      status: 1,
      codes: ['plan-changed'],
    });
    expect(await engineContents()).toEqual(NOTHING);
    expect(cluster.state).toBeUndefined();
  });

  test('makes what the plan showed, while a second run is told who holds the lock', async () => {
    const planned = await cluster.succeed('plan');
    let rival: ReturnType<typeof cluster.run>;
    const first = start(cluster.folder, ['apply', '--yes', '--expect', planned.result.digest], {
      onEvent({ type }) {
        if (type === 'started') rival ??= cluster.run('apply', '--yes');
      },
    });
    const { result } = await first.done;
    expect(result).toMatchObject({
      findings: [],
      ok: true,
      command: 'apply',
      changes: planned.result.changes,
    });
    expect(await rival).toMatchObject({ status: 4, codes: ['lock-held'] });
    expect((await rival).result.findings[0].cause).toContain(`process ${first.child.pid}`);
    kubectl = await cluster.kubectl();
    await expectGoldenGraph('local', await first.done);
  });

  test.each(['cp-1', 'general-1'])('writes the usual files on %s', (node) =>
    expectGoldenFiles(`local-${node}`, cluster, node, cluster.variables()),
  );

  test('lets a user namespace mount /proc, as a pod with `hostUsers: false` does', async () => {
    const script = 'unshare --map-root-user --pid --fork --mount-proc cat /proc/1/comm';
    expect(await cluster.onNode('general-1', script)).toBe('cat');
  });

  test('gives Ready nodes, and a pod on one worker reaches a pod on another by Service name', async () => {
    expect(await readyNodes(kubectl)).toEqual(['cp-1', 'general-1', 'general-2']);
    await runPod('server', 'general-1', 'cd /tmp; hostname >index.html; httpd -f');
    await runPod('client', 'general-2', 'sleep 3600');
    await kubectl('create', 'service', 'nodeport', 'server', '--tcp=80', '--node-port=30080');
    await kubectl('label', 'pod', 'server', 'app=server');
    await eventually(fetchByName).toBe('server');
  });

  test('publishes the API and platform.ports on 127.0.0.1 only', async () => {
    await eventually(async () => (await fetch('http://127.0.0.1:18080')).text()).toBe('server\n');
    const bound = (await podman('port', '--all')).match(/(?<=-> )\S+/g).sort();
    expect(bound).toEqual(['127.0.0.1:18080', `127.0.0.1:${cluster.state.platform.apiPort}`].sort());
  });

  test('passes every check of health but that of NetworkPolicy, which nothing here enforces', async () => {
    const { checks } = (await cluster.succeed('health')).result;
    expect(checks.map(({ outcome }) => outcome)).toEqual([...Array(12).fill('passed'), 'skipped']);
    await eventually(() => kubectl('get', 'all', '-A', '-l', 'launchway/health', '-o', 'name'), 10).toBe('');
  });

  test('leaves an empty plan and nothing of its own trial', async () => {
    expect(await cluster.run('plan', '--exit-code')).toMatchObject({ status: 0, result: { changes: 0 } });
    expect((await cluster.succeed('apply')).result.changes).toBe(0);
    expect(await kubectl('get', 'pods,services', '-A', '-o', 'name')).not.toContain('launchway');
    expect((await cluster.succeed('status')).result.cluster.nodes.map((it) => it.kubernetes)).toEqual(
      Array(3).fill('Ready'),
    );
  });
});

describe('secrets', () => {
  test('are encrypted in etcd', async () => {
    await kubectl('create', 'secret', 'generic', 'hidden', '--from-literal=word=needle-in-a-secret');
    await kubectl('create', 'configmap', 'open', '--from-literal=word=needle-in-a-configmap');
    const onDisk = await cluster.onNode('cp-1', "grep -rhao 'needle-in-a-[a-z]\\{6\\}' /var/lib/etcd | sort -u");
    expect(onDisk).toBe('needle-in-a-config');
  });

  test('are in no log and on no worker, and state is private', async () => {
    const { keys } = cluster.state;
    const pems = [keys.cluster.key, keys.etcd.key, keys.frontProxy.key, keys.serviceAccount];
    const secrets = [keys.secretsAtRest, ...pems.map((pem) => pem.split('\n')[2])];
    const logs = readdirSync(join(cluster.stateFolder, 'logs')).map((name) => join(cluster.stateFolder, 'logs', name));
    const logged = logs.map((path) => readFileSync(path, 'utf8')).join('');
    const configuration = (node) =>
      cluster.onNode(node, 'find /etc/kubernetes /etc/launchway /run/launchway* -xdev -type f -exec cat {} +');
    const [onWorker, onControlPlane] = [await configuration('general-1'), await configuration('cp-1')];
    for (const secret of secrets) {
      expect([logged, onWorker, onControlPlane].map((text) => text.includes(secret))).toEqual([false, false, true]);
    }
    expect(logged).not.toContain('PRIVATE KEY');
    for (const path of [...logs, join(cluster.stateFolder, 'state.json')]) {
      expect(statSync(path).mode & 0o777).toBe(0o600);
    }
  });

  test('kubeconfigs are bound by RBAC', async () => {
    const whoami = async (as) => JSON.parse(await as('auth', 'whoami', '-o', 'json')).status.userInfo;
    expect((await whoami(kubectl)).groups).toEqual(['kubeadm:cluster-admins', 'system:authenticated']);
    const name = 'Zoë "z", O=system:masters';
    const asUser = await cluster.kubectl('--user', name, '--ttl', '1h');
    expect(await whoami(asUser)).toMatchObject({ username: name, groups: ['system:authenticated'] });
    await expect(asUser('get', 'secrets')).rejects.toThrow('Forbidden');
  });
});

test('ssh passes words and the exit status through unchanged', async () => {
  const ssh = (...words) => execute([process.execPath, MAIN, '-f', cluster.file, 'ssh', 'general-2', '--', ...words]);
  expect(await ssh('printf', '%s|', '$(hostname)', '--json', "it's")).toMatchObject({
    stdout: "$(hostname)|--json|it's|",
  });
  expect(await ssh('sh', '-c', 'hostname; exit 7')).toMatchObject({ status: 7, stdout: 'general-2\n' });
});

describe('doctor names what drifted, plan shows just that, and apply mends it', () => {
  const firstFinding = async () => (await cluster.run('doctor')).result.findings[0];

  test('a stopped kubelet', async () => {
    await cluster.onNode('general-1', 'systemctl stop kubelet');
    expect(await firstFinding()).toMatchObject({ code: 'unit-failing', subject: 'general-1' });
    expect(await cluster.plannedIds()).toEqual(['kubelet/general-1']);
    expect((await cluster.apply()).result.changes).toBe(1);
    await cluster.expectWhole();
  });

  test("the API server's manifest removed", { tags: 'full' }, async () => {
    await cluster.onNode('cp-1', 'rm /etc/kubernetes/manifests/kube-apiserver.yaml');
    await eventually(() => cluster.onNode('cp-1', 'pgrep -c kube-apiserver || :')).toBe('0');
    expect(await firstFinding()).toMatchObject({ code: 'manifest-missing', subject: 'cp-1' });
    expect(await cluster.plannedIds()).toEqual(['control-plane/cp-1']);
    expect((await cluster.apply()).result.changes).toBe(1);
    await cluster.expectWhole();
  });

  test("a worker's container deleted", { tags: 'full' }, async () => {
    await podman('rm', '--force', '--time', '0', 'life-general-2');
    expect(await firstFinding()).toMatchObject({ code: 'node-down', subject: 'general-2' });
    const planned = await cluster.plannedIds();
    expect(planned[0]).toBe('container/life-general-2');
    expect(planned.filter((id) => !id.endsWith('general-2'))).toEqual([]);
    await cluster.apply();
    await cluster.expectWhole();
    await eventually(fetchByName).toBe('server');
  });
});

test('Services outlive a restart of kube-proxy', { tags: 'full' }, async () => {
  await kubectl('-n', 'kube-system', 'delete', 'pods', '-l', 'k8s-app=kube-proxy');
  const log = () => kubectl('-n', 'kube-system', 'logs', '-l', 'k8s-app=kube-proxy', '--tail=-1');
  await eventually(async () => (await log()).match(/synced.*endpoint slice config/g)?.length).toBe(3);
  await new Promise((resolve) => setTimeout(resolve, 3000));
  expect(await fetchByName()).toBe('server');
});

test('the cluster comes back by itself when its containers are stopped and started', { tags: 'full' }, async () => {
  const { containers } = await engineContents();
  await podman('stop', '--time', '2', ...containers);
  expect((await cluster.run('status')).codes).toContain('node-down');
  await podman('start', ...containers);
  await eventually(fetchByName, 240).toBe('server');
  await cluster.expectWhole();
});

test('a downgrade, and an edit of what cannot change, are refused by the plan', { tags: 'full' }, async () => {
  cluster.edit({ kubernetes: { version: '1.34.0' } });
  expect(await cluster.run('plan')).toMatchObject({ status: 1, codes: ['upgrade-refused'] });
  cluster.edit({ kubernetes: {}, network: { podCidr: '10.245.0.0/16' } });
  expect(await cluster.run('plan')).toMatchObject({ status: 1, codes: ['change-unsupported'] });
  cluster.edit({ network: {} });
  expect(await cluster.plannedIds()).toEqual([]);
});

test('a sole control plane that is lost is not replaced by an empty one, and a backup brings it back', {
  tags: 'full',
}, async () => {
  await cluster.succeed('etcd', 'backup', 'backup');
  await cluster.deleteNode('cp-1');
  const before = await engineContents();
  const refused = await cluster.run('apply', '--yes');
  expect(refused).toMatchObject({ status: 1, codes: ['data-loss-refused'], result: { changes: 0 } });
  expect(refused.plan.changes.filter(({ dataLoss }) => dataLoss).map(({ id }) => id)).toEqual(['etcd']);
  expect(await engineContents()).toEqual(before);

  await cluster.succeed('etcd', 'restore', 'backup', '--yes');
  await eventually(fetchByName).toBe('server');
});

test("destroy leaves nothing, even without the cluster's images, and the kernel's settings are as they were", async () => {
  rmSync(join(cluster.folder, 'my app.tar.gz'));
  cluster.edit({ protect: true });
  expect(await cluster.run('destroy', '--yes')).toMatchObject({ status: 1, codes: ['protected'] });
  cluster.edit({ protect: false });
  await cluster.destroy();
  expect(await engineContents()).toEqual(NOTHING);
  expect(cluster.state).toBeUndefined();
  expect(settingsBefore.length).toBeGreaterThan(100);
  expect(await kernelSettings()).toEqual(settingsBefore);
});
