import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { Cache } from '../../src/artifacts/cache.ts';
import { THIS_ARCHITECTURE } from '../../src/artifacts/image-archive.ts';
import { aptProgress } from '../../src/artifacts/packages/debian.ts';
import { packagesSource } from '../../src/artifacts/packages/source.ts';
import { payloadOf, tarOf } from '../../src/artifacts/tar.ts';
import { readUserArchives } from '../../src/artifacts/user-images.ts';
import { quietStep, scratch } from '../support/cli.ts';

describe('the cache', () => {
  const recipe = () => ({
    key: 'tool-1',
    description: 'a tool',
    make: vi.fn(async (output) => {
      await sleep(100);
      writeFileSync(join(output, 'tool'), 'whole');
    }),
  });
  const contentOf = async (folder, from) =>
    readFileSync((await new Cache(folder).file(from, 'tool', quietStep())).path, 'utf8');

  test('makes an entry once for runs that ask together', async () => {
    const [folder, tool] = [scratch(), recipe()];
    expect(await Promise.all([1, 2, 3].map(() => contentOf(folder, tool)))).toEqual(['whole', 'whole', 'whole']);
    expect(tool.make).toHaveBeenCalledTimes(1);
  });

  test.each(['tool', 'manifest.json'])('makes an entry again when its %s has rotted', async (name) => {
    const [folder, tool] = [scratch(), recipe()];
    await contentOf(folder, tool);
    writeFileSync(join(folder, 'v1', 'tool-1', name), 'whale');
    expect(await contentOf(folder, tool)).toBe('whole');
    expect(tool.make).toHaveBeenCalledTimes(2);
  });

  test('is not poisoned, blocked or littered by a run that is killed half-way', async () => {
    const folder = scratch();
    const program = `import { writeFileSync } from 'node:fs'; import { Cache } from './dist/artifacts/cache.js';
      const make = async (output) => { writeFileSync(output + '/tool', 'wh'); process.kill(process.pid, 'SIGKILL'); };
      await new Cache(process.argv[1]).file({ key: 'tool-1', make }, 'tool', { signal: AbortSignal.any([]), emit() {} });`;
    const [, signal] = await once(spawn(process.execPath, ['--input-type=module', '-e', program, folder]), 'exit');
    expect(signal).toBe('SIGKILL');
    expect(new Cache(folder).sizeOf(recipe())).toBeUndefined();
    expect(await contentOf(folder, recipe())).toBe('whole');
    expect(readdirSync(join(folder, 'v1', '.drafts'))).toEqual([]);
  });
});

describe('image archives', () => {
  async function archive(files, transform = (bytes) => bytes) {
    const entries = Object.entries(files).map(([path, value]) => ({
      path,
      content: payloadOf(JSON.stringify(value)),
    }));
    const path = join(scratch(), 'image.tar');
    writeFileSync(path, transform(await buffer(tarOf(entries).read())));
    return path;
  }
  const namesIn = async (...paths) => (await readUserArchives(paths, quietStep())).flatMap(({ names }) => names);
  const docker = (...RepoTags) => ({ 'manifest.json': [{ RepoTags }] });

  test('names are those that containerd will use', async () => {
    const short = docker('app:1', 'team/app', 'localhost/app:1', 'registry.example:5000/app');
    expect(await namesIn(await archive(short, gzipSync))).toEqual([
      'docker.io/library/app:1',
      'docker.io/team/app:latest',
      'localhost/app:1',
      'registry.example:5000/app:latest',
    ]);
    const annotations = {
      'io.containerd.image.name': 'registry.example/app:2',
      'org.opencontainers.image.ref.name': '2',
    };
    const both = { ...docker('other:1'), './index.json': { manifests: [{ annotations }] } };
    expect(await namesIn(await archive(both))).toEqual(['registry.example/app:2']);
  });

  test('one that is unnamed, cut short, not an image or at odds with another is refused', async () => {
    await expect(namesIn(await archive(docker()))).rejects.toThrow('no named image');
    await expect(namesIn(await archive({ 'etc/passwd': '' }))).rejects.toThrow('neither manifest.json');
    const cut = await archive({ ...docker('app:1'), layer: 'x'.repeat(9000) }, (bytes) => bytes.subarray(0, 4000));
    await expect(namesIn(cut)).rejects.toThrow('not a complete image archive');
    await expect(namesIn(await archive(docker('app:1')), await archive(docker('app:1', 'b:1')))).rejects.toThrow(
      'is both in this archive and in',
    );
  });
});

describe.runIf(process.platform === 'linux')('source packages', () => {
  const pins = { debian: 'trixie', containerd: '1.7.24', etcd: '3.5.16', coredns: '1.8.4' };
  const keysFor = (needs) =>
    packagesSource('1.34.3', pins, new Cache(scratch()))
      .recipes({ architectures: [THIS_ARCHITECTURE], parts: [], images: [], nodeRoot: false, ...needs })
      .map(({ key }) => key.replace(THIS_ARCHITECTURE, 'ARCH'));

  test('keeps its cache keys, as a new one needs an upgrade step, and fetches keepalived only when asked', () => {
    expect(keysFor({ parts: ['kubelet'], images: ['coredns'] })).toEqual([
      'kubernetes-1.34.3-ARCH',
      'debian-trixie-ARCH-d21cf6de',
      'coredns-1.8.4-ARCH',
    ]);
    expect(keysFor({ images: ['keepalived'] })).toContainEqual(expect.stringMatching(/^keepalived-/));
  });

  test('refuses another architecture', () => {
    expect(() => keysFor({ architectures: ['amd64', 'arm64'] })).toThrow('no Linux builds of them for arm64');
  });
});

test("apt's lines become progress", () => {
  const step = quietStep();
  const follow = aptProgress(step);
  follow('Get:1 http://mirror.example/debian trixie InRelease [140 kB]');
  follow('Need to get 2927 kB of archives.');
  follow('Get:1 http://mirror.example/debian trixie/main amd64 libsystemd0 amd64 257.13-1 [455 kB]');
  follow('Get:2 http://mirror.example/debian trixie/main amd64 libssl3t64 amd64 3.5.10-1 [2472 kB]');
  expect(step.events).toMatchObject([{ bytes: 455_000, totalBytes: 2_927_000 }, { bytes: 2_927_000 }]);
});
