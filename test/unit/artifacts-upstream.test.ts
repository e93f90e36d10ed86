import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { Cache } from '../../src/artifacts/cache.ts';
import { Checksums } from '../../src/artifacts/checksums.ts';
import { Web } from '../../src/artifacts/download/web.ts';
import { Repository } from '../../src/artifacts/oci/repository.ts';
import { openSource } from '../../src/artifacts/open-source.ts';
import { PARTS } from '../../src/artifacts/source.ts';
import { resolvePins } from '../../src/config/pins.ts';
import { sha256 } from '../../src/host/files.ts';
import { parseClusterFile } from '../../src/run/cluster-file.ts';
import { launchway, quietStep, scratch } from '../support/cli.ts';
import { clusterFile, NO_PROXIES, serve, tinyMirror } from '../support/mirror-tiny.ts';
import { makeAuthority } from '../support/mirror-web.ts';

beforeEach(() => {
  for (const name of Object.keys(NO_PROXIES)) vi.stubEnv(name, '');
});
afterEach(() => vi.unstubAllEnvs());

const findingOf = (work) =>
  work.then(
    () => undefined,
    (error) => error.findings?.[0] ?? error,
  );

function sourceOf(fields, { cache = scratch(), checksums = new Checksums() } = {}) {
  const spec = parseClusterFile('/c.yaml', clusterFile(fields), { checkPaths: false });
  return openSource(resolvePins(spec), new Cache(cache), { spec, checksums });
}

test("without mirrors, the addresses are upstream's", async () => {
  const { published, imageNames } = sourceOf({ kubernetes: { version: '1.34.3' } });
  const lists = [];
  for (const part of PARTS) await published.sha256Of(part, 'arm64', async (url) => (lists.push(url), sha256(url)));
  const containerd =
    'https://github.com/containerd/containerd/releases/download/v2.3.6/containerd-static-2.3.6-linux-arm64.tar.gz';
  const cni =
    'https://github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-arm64-v1.9.1.tgz';
  const runc = 'https://github.com/opencontainers/runc/releases/download/v1.4.4/runc';
  const kubectl = 'https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubectl';
  expect(PARTS.slice(2).map((part) => published.urlOf(part, 'arm64'))).toEqual([
    kubectl,
    containerd,
    `${runc}.arm64`,
    cni,
  ]);
  expect(lists.slice(2)).toEqual([
    `${kubectl}.sha256`,
    `${containerd}.sha256sum`,
    `${runc}.sha256sum`,
    `${cni}.sha256`,
  ]);

  const urlOf = (image, registries = []) => new Repository(image, registries, undefined).urlOf('manifests', 'T');
  expect(urlOf(imageNames.coredns)).toBe('https://registry.k8s.io/v2/coredns/coredns/manifests/T');
  expect(urlOf(imageNames.haproxy)).toBe('https://registry-1.docker.io/v2/library/haproxy/manifests/T');
  expect(urlOf(imageNames.haproxy, [{ name: 'docker.io', mirror: 'https://m.example/v2/hub/' }])).toBe(
    'https://m.example/v2/hub/library/haproxy/manifests/T?ns=docker.io',
  );
});

test('what nodes learn is pinned once, and then enforced', async () => {
  const checksums = new Checksums();
  const { published } = sourceOf({}, { checksums });
  const [one, other] = [sha256('one'), sha256('other')];
  expect(await findingOf(published.sha256Of('runc', 'amd64', async () => `${one}  runc.arm64\n`))).toMatchObject({
    code: 'artifact-unavailable',
  });
  expect(await published.sha256Of('runc', 'amd64', async () => `${other}  runc.arm64\r\n${one} *runc.amd64\r\n`)).toBe(
    one,
  );
  expect(await published.sha256Of('runc', 'amd64', async () => other)).toBe(one);
  published.pinDigest('pause', `sha256:${one}`);
  expect(() => published.pinDigest('pause', `sha256:${other}`)).toThrow('checksum');
  expect(Object.values(checksums.learnt)).toEqual([`sha256:${one}`, published.digestOf('pause')]);
});

describe('downloads', () => {
  const read = async (url, { authorities = '', stallMs = 5000, step = quietStep() } = {}) =>
    String((await new Web(async () => authorities, stallMs).read({ subject: 'file', url }, step)).bytes);
  const hello = (_request, response) => response.end('hello');

  test('outlast a server error and a cut connection', async () => {
    const answers = [
      (_request, response) => response.writeHead(503).end(),
      (_request, response) => response.writeHead(200, { 'content-length': 5 }).write('he', () => response.destroy()),
      hello,
    ];
    expect(await read(`http://${await serve(createServer((...args) => answers.shift()(...args)))}`)).toBe('hello');
  });

  test.each([
    [404, 'does not have this file or image'],
    [403, 'refused access'],
    [302, 'returned an unexpected response'],
  ])('do not try status %i again', async (status, cause) => {
    const answer = vi.fn((_request, response) => response.writeHead(status, { location: 'ftp://127.0.0.1/' }).end());
    const host = await serve(createServer(answer));
    expect(await findingOf(read(`http://${host}/file`))).toMatchObject({
      code: 'artifact-unavailable',
      cause: `${host} ${cause}`,
    });
    expect(answer).toHaveBeenCalledTimes(1);
  });

  test('end when the server stalls, and at once when the run does', async () => {
    const server = createServer((_request, response) => response.write('he'));
    const url = `http://${await serve(server)}`;
    expect((await findingOf(read(url, { stallMs: 100 }))).cause).toContain('stopped sending');
    const stopper = new AbortController();
    const reading = read(url, { stallMs: 600_000, step: quietStep(stopper.signal) });
    await once(server, 'request');
    stopper.abort(new Error('stop'));
    await expect(reading).rejects.toThrow(/^stop$/);
  });

  test("trust a private authority only if told to, also through this machine's proxy", async () => {
    const { cert, key, caFile } = makeAuthority(scratch(), '127.0.0.1');
    const authorities = readFileSync(caFile, 'utf8');
    const target = await serve(createTlsServer({ cert, key }, hello));
    const url = `https://${target}`;
    expect((await findingOf(read(url))).fix).toContain('artifacts.caFile');

    const proxy = createServer().on('connect', ({ headers }, client) => {
      client.on('error', () => {});
      if (headers['proxy-authorization'] !== `Basic ${btoa('me:p@ss')}`) {
        return void client.end('HTTP/1.1 407 Who\r\n\r\n');
      }
      const server = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
      onTestFinished(() => void client.destroy());
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(server).pipe(client);
    });
    const host = await serve(proxy);
    vi.stubEnv('HTTPS_PROXY', `me:p%40ss@${host}`);
    expect(await read(url, { authorities })).toBe('hello');
    vi.stubEnv('HTTPS_PROXY', `http://me:hunter2@${host}`);
    const refusal = await findingOf(read(url, { authorities }));
    expect(refusal.cause).toContain('username and password');
    expect(JSON.stringify(refusal)).not.toContain('hunter2');
    vi.stubEnv('no_proxy', '127.0.0.1');
    expect(await read(url, { authorities })).toBe('hello');
  });
});

describe('registries', () => {
  test('get the password only at their token service, and a host they redirect to gets nothing', async () => {
    const mirror = await tinyMirror({ login: 'me:secret' });
    const registries = mirror.fields.registries.map((each) => ({
      ...each,
      username: 'me',
      password: { env: 'PASSWORD' },
    }));
    const pull = () => sourceOf({ registries }).image('haproxy', 'arm64', quietStep());
    vi.stubEnv('PASSWORD', 'hunter2');
    const refusal = await findingOf(pull());
    expect(refusal.cause).toContain('refused access');
    expect(JSON.stringify(refusal)).not.toMatch(new RegExp(`hunter2|${btoa('me:hunter2')}`));
    vi.stubEnv('PASSWORD', 'secret');
    const { blobs } = await pull();
    expect(await Promise.all(blobs.map(async (blob) => String(await buffer(blob.read()))))).toContain(
      'library/haproxy arm64 first',
    );
    expect(mirror.storageHeaders.map(({ authorization }) => authorization)).toEqual([undefined, undefined]);
  });

  test('a tag that moves leaves a pinned cluster as it was, whatever the shared cache holds', async () => {
    const mirror = await tinyMirror();
    const pull = async (options) =>
      (await sourceOf(mirror.fields, options).image('etcd', 'amd64', quietStep())).root.sha256;
    const [checksums, cache] = [new Checksums(), scratch()];
    const first = await pull({ checksums });
    mirror.edition = 'second';
    const second = await pull({ cache });
    expect(second).not.toBe(first);
    expect([await pull({ cache, checksums }), await pull({ cache })]).toEqual([first, second]);

    // The cache's amd64 is of the second edition, and arm64 pins a third.
    mirror.edition = 'third';
    const source = sourceOf(mirror.fields, { cache });
    const [amd64, arm64] = await Promise.all(['amd64', 'arm64'].map((each) => source.image('etcd', each, quietStep())));
    expect(arm64.root.sha256).toBe(amd64.root.sha256);
  });

  test('a mirror may lack the other platforms of an index, but not a pinned digest', async () => {
    const mirror = await tinyMirror({ architectures: ['386', 'amd64'] });
    const checksums = new Checksums();
    const pull = () => sourceOf(mirror.fields, { checksums }).image('etcd', 'amd64', quietStep());
    const { root, blobs } = await pull();
    mirror.blobs.delete(JSON.parse(mirror.blobs.get(`sha256:${root.sha256}`)).manifests[0].digest);
    expect((await pull()).blobs).toHaveLength(blobs.length - 1);
    mirror.blobs.delete(`sha256:${root.sha256}`);
    expect((await findingOf(pull())).fix).toContain('lock update checksums');
  });

  test('a manifest that is not the pinned one, and a missing architecture, are refused', async () => {
    const mirror = await tinyMirror({ architectures: ['amd64'] });
    const source = sourceOf(mirror.fields);
    expect(await findingOf(source.image('pause', 'arm64', quietStep()))).toMatchObject({
      code: 'architecture-unavailable',
    });
    source.published.pinDigest('etcd', `sha256:${sha256('pinned')}`);
    mirror.blobs.set(`sha256:${sha256('pinned')}`, '{"manifests":[]}');
    expect(await findingOf(source.image('etcd', 'amd64', quietStep()))).toMatchObject({ code: 'checksum-mismatch' });
  });
});

test('the lock file gets checksums from a fetch, holds a changed file to them, and loses them to lock update', async () => {
  const [mirror, folder] = [await tinyMirror(), scratch()];
  const lock = join(folder, 'cluster.yaml.lock');
  writeFileSync(join(folder, 'cluster.yaml'), clusterFile(mirror.fields));
  const run = (...args) => launchway(folder, args, { env: { LAUNCHWAY_CACHE_DIR: scratch() } });
  const pinned = () => parse(readFileSync(lock, 'utf8')).checksums?.['runc-1.4.4-amd64'];

  expect([(await run('artifacts', 'list')).status, existsSync(lock)]).toEqual([0, false]);
  expect(await run('artifacts', 'fetch', '--arch', 'x86')).toMatchObject({ status: 2, codes: ['usage'] });
  expect((await run('artifacts', 'fetch')).result).toMatchObject({ ok: true, changes: 16 });
  const before = sha256('runc.amd64 first');
  expect(pinned()).toBe(`sha256:${before}`);

  mirror.edition = 'second';
  const [{ code, evidence }] = (await run('artifacts', 'fetch')).result.findings;
  expect([code, ...evidence]).toEqual([
    'checksum-mismatch',
    `expected ${sha256('kubeadm first')}`,
    `received ${sha256('kubeadm second')}`,
    expect.stringMatching(/^from http.*\/amd64\/kubeadm$/),
  ]);
  await run('lock', 'update');
  expect([(await run('artifacts', 'fetch')).status, pinned()]).toEqual([0, `sha256:${sha256('runc.amd64 second')}`]);
});
