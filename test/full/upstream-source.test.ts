import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { THIS_ARCHITECTURE } from '../../src/artifacts/image-archive.ts';
import { needsOf } from '../../src/artifacts/needs.ts';
import { resolveArtifacts } from '../../src/driver/artifacts.ts';
import { runProgram } from '../../src/host/process.ts';
import { probeEngine } from '../../src/providers/local/engine/engine.ts';
import { ulimitOptions } from '../../src/providers/local/engine/ulimits.ts';
import { nodeImage } from '../../src/providers/local/image/node-image.ts';
import { ENTRYPOINT } from '../../src/providers/local/image/node-image-overlay.ts';
import { operate } from '../../src/run/operate.ts';
import { launchway, output, quietStep, scratch } from '../support/cli.ts';
import { startMirror } from '../support/mirror.ts';

// One project goes through these tests in order: a failed fetch, a good one, a bundle, and the node image.

const folder = scratch();
const step = quietStep();
let mirror;

beforeAll(async () => {
  mirror = await startMirror({ address: '127.0.0.1', auth: true, nodeImage: true });
  vi.stubEnv('LAUNCHWAY_CACHE_DIR', scratch());
  write('cluster.yaml', mirror.fields);
});
afterAll(() => mirror?.stop());

function write(name, fields) {
  const head = { apiVersion: 'launchway/v1', kind: 'Cluster', name: 'qa', platform: { type: 'local' } };
  writeFileSync(join(folder, name), JSON.stringify({ ...head, ...fields }));
}

/** Runs `use` on a file's source, and returns the findings. */
async function withSource(name, use) {
  const { findings } = await operate({ command: 'test' }, { file: join(folder, name) }, async (run) => {
    await use((await resolveArtifacts(run)).source, run.file.spec);
    return {};
  });
  return findings;
}

/** Imports a source's images into a containerd that came from the same source, and returns the digest of each. */
async function imported(source, images) {
  const home = scratch();
  await runProgram(['tar', '-xzC', home], step, {
    input: (await source.part('containerd', THIS_ARCHITECTURE, step)).read(),
  });
  const [socket, configuration] = [join(home, 'socket'), join(home, 'config.toml')];
  writeFileSync(
    configuration,
    'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]',
  );
  const options = [
    '--config',
    configuration,
    '--address',
    socket,
    '--root',
    join(home, 'root'),
    '--state',
    join(home, 'state'),
  ];
  const daemon = spawn(join(home, 'bin/containerd'), options, { stdio: 'ignore' });
  const closed = once(daemon, 'close');
  const ctr = [join(home, 'bin/ctr'), '--address', socket, 'images'];
  try {
    await vi.waitUntil(() => existsSync(socket), 20_000);
    const input = (await source.images(images, THIS_ARCHITECTURE, step)).read();
    expect(await runProgram([...ctr, 'import', '--snapshotter', 'native', '-'], step, { input })).toMatchObject({
      status: 0,
    });
    const rows = (await output([...ctr, 'list'])).split('\n').slice(1);
    return Object.fromEntries(rows.map((row) => row.split(/ +/)).map(([name, , digest]) => [name, digest]));
  } finally {
    daemon.kill();
    await closed;
  }
}

test('a spoilt file and a spoilt layer are refused, and a second fetch gets only those', async () => {
  expect((await launchway(folder, ['artifacts', 'list'])).result.artifacts).toHaveLength(18);
  expect([mirror.requests, existsSync(join(folder, 'cluster.yaml.lock'))]).toEqual([[], false]);

  const mendRunc = mirror.corrupt('runc');
  const mendEtcd = mirror.corrupt('etcd');
  const fetchFails = async () => (await launchway(folder, ['artifacts', 'fetch'])).result.findings;
  expect(await fetchFails()).toMatchObject([{ code: 'checksum-mismatch', subject: expect.stringMatching(/^runc-/) }]);
  mendRunc();
  expect(await fetchFails()).toMatchObject([{ code: 'checksum-mismatch', subject: 'registry.k8s.io/etcd:3.6.5-0' }]);
  mendEtcd();
  expect((await launchway(folder, ['artifacts', 'fetch'])).result).toMatchObject({ ok: true, changes: 1 });

  const { checksums } = parse(readFileSync(join(folder, 'cluster.yaml.lock'), 'utf8'));
  const { 'registry.k8s.io/etcd:3.5.32-0': _, ...needed } = mirror.digests;
  expect(checksums).toMatchObject(needed);
  expect(Object.keys(checksums)).toHaveLength(18);
  expect(mirror.requests.filter(({ path }) => path.endsWith('/kubelet'))).toHaveLength(1);
});

test("containerd loads a bundle's images under upstream's names and digests, and no server is asked", async () => {
  expect((await launchway(folder, ['artifacts', 'pack'])).result).toMatchObject({
    ok: true,
    findings: [{ code: 'bundle-incomplete' }],
  });
  const before = mirror.requests.length;
  const artifacts = { source: 'bundle', bundle: 'launchway-bundle.tar' };
  write('hosts.yaml', {
    artifacts,
    platform: { type: 'hosts' },
    controlPlane: { hosts: [{ name: 'a', address: '192.0.2.1' }] },
  });
  const findings = await withSource('hosts.yaml', async (source, spec) => {
    const { 'docker.io/library/debian:trixie-slim': _, ...expected } = mirror.digests;
    const { images } = needsOf(spec, {}, { pins: { network: { plugin: 'routed' } }, source });
    const loaded = await imported(source, [...images, 'local-path-provisioner']);
    expect({ ...loaded, ...(await imported(source.etcdPatch, ['etcd'])) }).toEqual(expected);
  });
  expect(findings).toEqual([]);
  expect(mirror.requests).toHaveLength(before);
});

test('Podman builds the node image from the mirrors, without a runtime', async () => {
  const engine = await probeEngine('podman', step);
  const findings = await withSource('cluster.yaml', async (source) => {
    const name = await nodeImage(engine, source).get(step);
    const run = ['podman', '--runtime', 'runc', 'run', '--rm', '--network', 'none', ...ulimitOptions(), name];
    const script = `for name in socat systemctl containerd runc ${ENTRYPOINT}; do command -v $name; done; readlink /etc/systemd/system/systemd-sysctl.service`;
    expect((await output([...run, 'sh', '-c', script])).split('\n')).toEqual([
      '/usr/bin/socat',
      '/usr/bin/systemctl',
      ENTRYPOINT,
      '/dev/null',
    ]);
  });
  expect(findings).toEqual([]);
});
