import { randomBytes } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { copyFileSync, existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { startDocker } from '../rig/docker.js';
import { deployment, service, writeFiles } from '../support/charts.ts';
import { launchway, output, scratch } from '../support/cli.ts';
import { cachedFile, engineContents, eventually, NOTHING, TestCluster, workers } from '../support/test-cluster.ts';
import { applyObjects } from '../support/traffic.ts';

// What a developer does all day. The tests of each engine run in order, on one cluster.

const [WEB, DNS, PUBLISHED_DNS, REGISTRY] = [18090, 18053, 18054, 15001];
const page = async (path = '', port = WEB) => (await fetch(`http://127.0.0.1:${port}/${path}`)).text();

const iptables = (...args) => output(['iptables', ...args]);
const ownRules = async () =>
  (await iptables('--list-rules')).split('\n').filter((rule) => rule.includes('loop_launchway'));

/** Asks CoreDNS for the API's Service, and resolves to the last four bytes of the answer. */
async function lookUp(port) {
  const labels = 'kubernetes.default.svc.cluster.local'
    .split('.')
    .map((label) => String.fromCharCode(label.length) + label);
  const socket = createSocket('udp4');
  socket.send(
    Buffer.from(`\0\x01\x01\0\0\x01\0\0\0\0\0\0${labels.join('')}\0\0\x01\0\x01`, 'latin1'),
    port,
    '127.0.0.1',
  );
  const [answer] = await once(socket, 'message', { signal: AbortSignal.timeout(3000) }).finally(() => socket.close());
  return answer.subarray(-4).join('.');
}

function balanced(name, port, app = name) {
  const made = service(name, port);
  Object.assign(made.spec, { type: 'LoadBalancer', selector: { app }, ports: [{ port, targetPort: 80 }] });
  return made;
}

describe.each([
  ['Docker', 'docker', undefined],
  ['Podman', 'podman', undefined],
  ['an engine that calls itself Docker Desktop', 'docker', 'Docker Desktop'],
])('on %s', (_title, engine, system) => {
  const env = { KUBECONFIG: join(scratch(), 'config') };
  const context = scratch();
  let docker, cluster, kubectl, shared;
  const inEngine = (...args) => output([engine, ...args]);
  const address = (name) => kubectl('get', 'service', name, '-o', 'jsonpath={.status.loadBalancer.ingress[*].ip}');
  const listed = async () => (await launchway(scratch(), ['list'])).result.clusters;

  async function build(version, ...tags) {
    writeFiles({ 'index.html': version }, context);
    await inEngine('build', ...tags.flatMap((tag) => ['--tag', tag]), context);
  }

  beforeAll(async () => {
    docker = engine === 'docker' ? await startDocker({ system }) : undefined;
    // As on a machine that also has Docker, or ufw.
    await iptables('--policy', 'FORWARD', 'DROP');
    const platform = {
      type: 'local',
      engine,
      ports: [{ host: PUBLISHED_DNS, node: 30053, protocol: 'udp' }],
      // /data is a folder that a new node moves to its volume.
      mounts: [
        { host: './my "src", too', node: '/data/src' },
        { host: './cluster.yaml', node: '/etc/project/cluster.yaml', readOnly: true },
      ],
      registry: { port: REGISTRY },
    };
    cluster = new TestCluster('loop', { platform, ...workers(1) });
    cluster.options = { env };
    shared = join(cluster.folder, 'my "src", too');
    copyFileSync((await cachedFile(cluster.source, 'debian', 'busybox.tar')).path, join(context, 'busybox.tar'));
    writeFileSync(join(context, 'large'), randomBytes(8_000_000));
    writeFiles({ Dockerfile: 'FROM scratch\nADD busybox.tar /\nCOPY large /\nCOPY index.html /www/\n' }, context);
  });
  afterAll(async () => {
    await cluster?.run('destroy', '--yes');
    await docker?.stop();
    await iptables('--policy', 'FORWARD', 'ACCEPT');
  });

  test('a missing mount and a taken port are named before anything is created', async () => {
    expect((await cluster.run('apply', '--yes')).result.findings).toMatchObject([
      { code: 'path-missing', cause: expect.stringContaining(shared) },
    ]);
    mkdirSync(shared);
    const squatter = createServer().listen(REGISTRY, '127.0.0.1');
    const { result } = await cluster.run('apply', '--yes').finally(() => squatter.close());
    expect(result.findings).toMatchObject([
      { code: 'port-taken', subject: `127.0.0.1:${REGISTRY}`, cause: expect.stringContaining(`PID ${process.pid}`) },
    ]);
    expect((await engineContents(engine)).containers).toEqual([]);
  });

  test('the cluster comes up, and is listed from any folder', async () => {
    writeFileSync(join(shared, 'note'), 'first');
    await cluster.apply();
    await cluster.expectWhole();
    kubectl = await cluster.kubectl();
    await cluster.succeed('kubeconfig', '--merge');
    expect(await listed()).toMatchObject([
      { name: 'loop', status: 'running', nodes: 2, engine, createdFrom: cluster.folder },
    ]);
    await expect(cluster.onNode('general-1', 'echo >>/etc/project/cluster.yaml')).rejects.toThrow('Read-only');
  });

  test('a built image is loaded, deployed and reached through a LoadBalancer', async () => {
    await build('one', 'app:dev');
    const { result } = await cluster.succeed('image', 'load', 'app:dev');
    expect(result.images).toContainEqual({ name: 'docker.io/library/app:dev', nodes: ['cp-1', 'general-1'] });
    const container = { image: 'app:dev', volumeMounts: [{ name: 'src', mountPath: '/www/src' }] };
    const volumes = [{ name: 'src', hostPath: { path: '/data/src' } }];
    await applyObjects(
      cluster,
      kubectl,
      deployment('web', 'httpd -f -h /www', container, { volumes }),
      balanced('web', WEB),
    );
    await eventually(page).toBe('one');
    expect(await address('web')).toBe('127.0.0.1');
  });

  test('an edit of a mounted file is served at once', async () => {
    expect(await page('src/note')).toBe('first');
    writeFileSync(join(shared, 'note'), 'second');
    expect(await page('src/note')).toBe('second');
  });

  test('of a rebuilt image only the changed layer is sent, and the pods with the old one are named', async () => {
    expect((await cluster.succeed('image', 'load', 'app:dev')).result).toMatchObject({ changes: 0, outdatedPods: [] });
    await build('two', 'app:dev');
    const { result } = await cluster.succeed('image', 'load', 'app:dev');
    expect(result.bytesSent).toBeLessThan(100_000);
    expect(result.outdatedPods).toEqual([
      { pod: expect.stringMatching(/^default\/web-/), image: 'docker.io/library/app:dev' },
    ]);
    await kubectl('rollout', 'restart', 'deployment/web');
    await kubectl('rollout', 'status', 'deployment/web');
    await eventually(page).toBe('two');
    expect((await cluster.succeed('image', 'load', 'app:dev')).result.outdatedPods).toEqual([]);
  });

  test.runIf(engine === 'docker')('of two images with one name in both engines, the later one is loaded', async () => {
    const buildIn = (builder) => {
      writeFiles({ 'index.html': builder }, context);
      return output([builder, 'build', '--tag', 'twice:dev', context]);
    };
    for (const order of [
      ['docker', 'podman'],
      ['podman', 'docker'],
    ]) {
      for (const builder of order) {
        writeFileSync(join(context, 'large'), randomBytes(100));
        await buildIn(builder);
      }
      const { events, result } = await cluster.succeed('image', 'load', 'twice:dev');
      expect(events.flatMap(({ lines = [] }) => lines)).toEqual([
        expect.stringContaining(`The one in ${order[1]} is used`),
      ]);
      expect(result.images[0].nodes).toHaveLength(2);
    }
    await output(['podman', 'rmi', 'twice:dev']);
  });

  test('an archive is loaded, and a missing image or a file that is no archive is refused', async () => {
    await build('three', 'example.test/app:3');
    await inEngine('save', '--output', join(cluster.folder, 'app.tar'), 'example.test/app:3');
    await output(['gzip', join(cluster.folder, 'app.tar')]);
    await cluster.succeed('image', 'load', 'app.tar.gz');
    const run =
      'mkdir /run/3; ctr -n k8s.io images mount example.test/app:3 /run/3 >/dev/null; cat /run/3/www/index.html';
    expect(await cluster.onNode('cp-1', `${run}; ctr -n k8s.io images unmount --rm /run/3 >/dev/null`)).toBe('three');
    for (const [source, code] of [
      ['app:nope', 'image-not-found'],
      ['./nope.tar', 'path-missing'],
      ['cluster.yaml', 'image-archive-invalid'],
    ]) {
      expect(await cluster.run('image', 'load', source)).toMatchObject({ status: 2, codes: [code] });
    }
  });

  test('an image that is pushed to localhost is pulled by the same name', async () => {
    const hosting = await kubectl('-n', 'kube-public', 'get', 'cm', 'local-registry-hosting', '-o', 'yaml');
    const { host } = parse(parse(hosting).data['localRegistryHosting.v1']);
    expect(host).toBe(`localhost:${REGISTRY}`);
    await build('pushed', `${host}/app:4`);
    await inEngine('push', ...(engine === 'podman' ? ['--tls-verify=false'] : []), `${host}/app:4`);
    await kubectl('set', 'image', 'deployment/web', `app=${host}/app:4`);
    await eventually(page).toBe('pushed');
  });

  test('UDP is answered through a LoadBalancer and a published port', async () => {
    const ports = [{ port: DNS, targetPort: 53, nodePort: 30053, protocol: 'UDP' }];
    const spec = { type: 'LoadBalancer', selector: { 'k8s-app': 'kube-dns' }, ports };
    await applyObjects(cluster, kubectl, {
      ...service('dns', 0),
      metadata: { name: 'dns', namespace: 'kube-system' },
      spec,
    });
    await eventually(() => lookUp(DNS)).toBe('10.96.0.1');
    await eventually(() => lookUp(PUBLISHED_DNS)).toBe('10.96.0.1');
  });

  test('a taken port is reported on the Service, which gets it once it is free', async () => {
    const squatter = createServer().listen(WEB + 1, '127.0.0.1');
    await applyObjects(cluster, kubectl, balanced('twin', WEB, 'web'), balanced('late', WEB + 1, 'web'));
    await eventually(() => kubectl('describe', 'service', 'twin')).toContain(
      `port ${WEB}/tcp is in use by Service default/web`,
    );
    await eventually(() => kubectl('describe', 'service', 'late')).toContain(
      `port ${WEB + 1}/tcp is in use on 127.0.0.1`,
    );
    expect([await address('twin'), await address('late'), await page()]).toEqual(['', '', 'pushed']);
    squatter.close();
    await eventually(() => address('late')).toBe('127.0.0.1');
    await eventually(() => page('', WEB + 1)).toBe('pushed');
    await kubectl('delete', 'service', 'twin', 'late');
    await eventually(() => page('', WEB + 1).catch(() => 'closed')).toBe('closed');
  });

  test('stop frees every port, and other commands then say to start', async () => {
    await cluster.succeed('stop');
    await eventually(() => inEngine('ps', '--quiet'), 20).toBe('');
    await expect(page()).rejects.toThrow('fetch failed');
    expect(await listed()).toMatchObject([{ name: 'loop', status: 'stopped' }]);
    expect((await cluster.succeed('stop')).result.changes).toBe(0);
    for (const command of ['status', 'doctor', 'health', 'image load app:dev', 'ssh cp-1', 'etcd backup b']) {
      const [first] = (await cluster.run(...command.split(' '))).result.findings;
      expect(first, command).toMatchObject({ code: 'node-down', subject: 'loop', fix: 'run `launchway start`' });
    }
  });

  test('start names a mount that has gone, and otherwise brings everything back', async () => {
    renameSync(shared, `${shared}.away`);
    expect((await cluster.run('start')).result.findings).toMatchObject([{ code: 'path-missing', subject: shared }]);
    renameSync(`${shared}.away`, shared);
    // As after a reboot.
    for (const rule of await ownRules()) await iptables('--delete', ...rule.split(' ').slice(1));
    const { result, events } = await cluster.succeed('start', '--verbose');
    expect(await ownRules()).toHaveLength(engine === 'podman' ? 1 : 0);
    expect(result).toMatchObject({ proved: true });
    // Or nothing would be controlled until it had expired.
    expect(events.map(({ text }) => text).join('\n')).toMatch(/PATCH \S+\/leases\/kube-controller-manager → 200/);
    await eventually(() => page('src/note')).toBe('second');
    expect(JSON.parse(await page('v2/app/tags/list', REGISTRY)).tags).toEqual(['4']);
    expect(await cluster.plannedIds()).toEqual([]);
  });

  test('a new mount recreates the nodes and loses nothing; the images of the registry go only with consent', async () => {
    await cluster.onNode('general-1', 'echo kept >/data/own');
    const { registry: _, mounts, ...rest } = cluster.document.platform;
    cluster.edit({ platform: { ...rest, mounts: [mounts[0], { host: '.', node: '/project' }], loadBalancer: false } });
    expect((await cluster.run('apply', '--yes')).result.findings).toMatchObject([
      { code: 'data-loss-refused', subject: 'volume/loop_registry' },
    ]);
    await cluster.apply('--allow-data-loss', 'volume/loop_registry');
    await cluster.expectWhole();
    expect(await cluster.onNode('general-1', 'cat /data/own /data/src/note; test -e /project/cluster.yaml')).toBe(
      'kept\nsecond',
    );
    expect(await address('web')).toBe('');
    cluster.edit({ platform: { ...cluster.document.platform, loadBalancer: true } });
    await cluster.apply();
    await eventually(page).toBe('pushed');
  });

  test('destroy leaves nothing, not even the kubectl context, and keeps the mounted files', async () => {
    await cluster.destroy();
    expect([await engineContents(engine), await ownRules()]).toEqual([NOTHING, []]);
    expect(readFileSync(env.KUBECONFIG, 'utf8')).not.toContain('loop');
    expect(readFileSync(join(shared, 'note'), 'utf8')).toBe('second');
    expect([existsSync(cluster.file), await listed()]).toEqual([true, []]);
  });
});

test('artifacts push starts no kubelet on a new cluster', async () => {
  const cluster = new TestCluster('staged', { platform: { type: 'local', engine: 'podman' }, ...workers(1) });
  await cluster.succeed('artifacts', 'push', '--yes');
  const states = await cluster.onNode('cp-1', 'systemctl is-active containerd kubelet || :');
  await cluster.destroy();
  expect(states).toBe('active\ninactive');
});
