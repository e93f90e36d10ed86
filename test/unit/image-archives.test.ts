import { readdirSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { configOf, imageArchive, layerOfBytes } from '../../src/artifacts/image-archive.ts';
import { documentIn, ociArchive, ociImageOf } from '../../src/artifacts/oci/image.ts';
import { unpackImages } from '../../src/artifacts/oci/unpack.ts';
import { payloadOf, tarOf } from '../../src/artifacts/tar.ts';
import { scratch } from '../support/cli.ts';

const unpack = (payload, options = {}) =>
  unpackImages(payload.read(), {
    folder: scratch(),
    mostBytes: 1e8,
    signal: new AbortController().signal,
    isNeeded: () => true,
    ...options,
  });
const checksums = ({ root, blobs }) => [root, ...blobs].map(({ sha256 }) => sha256);
const name = 'docker.io/library/app:1';

test("Docker's format and OCI's, plain or gzipped, give the same image", async () => {
  const property = fc.asyncProperty(
    fc.array(fc.string({ minLength: 1 }), { minLength: 1, maxLength: 4 }),
    async (texts) => {
      const image = { name, layers: texts.map(layerOfBytes) };
      const wanted = ociImageOf(image, 'arm64');
      const docker = imageArchive([image], 'arm64');
      for (const archive of [docker, payloadOf(gzipSync(await buffer(docker.read()))), await ociArchive([wanted])]) {
        const [found] = await unpack(archive);
        expect(found).toMatchObject({ names: [name], architectures: ['arm64'] });
        expect(checksums(found)).toEqual(checksums(wanted));
        expect(String(await buffer(found.blobs.at(-1).read()))).toBe(texts.at(-1));
      }
    },
  );
  await fc.assert(property, { seed: 18, numRuns: 15 });
});

test('a layer that is a link, or compressed, is described as containerd needs it', async () => {
  const [plain, packed] = [layerOfBytes('plain'), layerOfBytes(gzipSync('packed'))];
  const config = configOf({ name, layers: [plain, plain, layerOfBytes('packed')] }, 'amd64');
  const manifest = [{ Config: 'config.json', RepoTags: ['app:1'], Layers: ['a/layer.tar', 'b/layer.tar', 'c.tar.gz'] }];
  const [found] = await unpack(
    tarOf([
      { path: 'a/layer.tar', content: plain },
      { path: 'b/layer.tar', linkTo: '../a/layer.tar' },
      { path: 'c.tar.gz', content: packed },
      { path: 'config.json', content: payloadOf(config) },
      { path: 'manifest.json', content: payloadOf(JSON.stringify(manifest)) },
    ]),
  );
  expect((await documentIn(found.root)).layers.map(({ digest }) => digest.slice(7))).toEqual([
    plain.sha256,
    plain.sha256,
    packed.sha256,
  ]);
  expect(String(await buffer(found.root.read())).match(/tar(\+gzip)?"/g)).toEqual(['tar"', 'tar"', 'tar+gzip"']);
});

test('a large layer that every node has is not written to disk', async () => {
  const [folder, large] = [scratch(), layerOfBytes(Buffer.alloc(5_000_000))];
  const [found] = await unpack(imageArchive([{ name, layers: [large] }], 'amd64'), { folder, isNeeded: () => false });
  expect(checksums(found)).toContain(large.sha256);
  expect(readdirSync(folder)).toHaveLength(2);
});

test('an archive without one of its layers is refused', async () => {
  const image = ociImageOf({ name, layers: [layerOfBytes('a')] }, 'amd64');
  await expect(unpack(await ociArchive([{ ...image, blobs: image.blobs.slice(0, 1) }]))).rejects.toThrow(
    'lacks layers',
  );
});
