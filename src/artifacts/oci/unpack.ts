import { createHash } from 'node:crypto';
import { appendFileSync, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import { readChunks } from '../cache.ts';
import { hexOf } from '../checksums.ts';
import { type Layer, layerOfBytes } from '../image-archive.ts';
import { isGzip, readTar, type Sink } from '../read-tar.ts';
import { dockerManifest, namesIn, ociIndex, qualify } from '../user-images.ts';
import { describe, documentIn, OCI_MANIFEST, type OciImage } from './image.ts';

export interface UnpackOptions {
  /** Where the files go. It must be private, and is not cleared. */
  folder: string;
  mostBytes: number;
  signal: AbortSignal;
  /** A layer that nobody needs is not kept, and cannot be read. */
  isNeeded(this: void, sha256: string): boolean;
}

/** Of an image that may have no name. */
export interface UnpackedImage extends Omit<OciImage, 'name'> {
  names: string[];
  /** Those that it has the files for. */
  architectures: string[];
}

type File = Layer & { isCompressed: boolean };

/** Manifests and configurations are smaller than this, and must be read. */
const MAX_DOCUMENT_BYTES = 4 * 1024 * 1024;
/** As an OCI layout and Podman name a blob. Docker before 25 names folders so, after something else. */
const NAMED_BY_DIGEST = /^(?:blobs\/sha256\/([\da-f]{64})|([\da-f]{64})\.tar)$/;

const configuration = z.object({
  architecture: z.string().optional(),
  rootfs: z.object({ diff_ids: z.array(z.string()) }).optional(),
});

/** The images in an archive of either format, plain or gzipped. It is read once, so it can come from a pipe. */
export async function unpackImages(bytes: AsyncIterable<Buffer>, options: UnpackOptions): Promise<UnpackedImage[]> {
  const files = await unpackFiles(bytes, options);
  const blobs = new Map([...files.values()].map((file) => [file.sha256, file]));
  const [index, manifest] = [files.get('index.json'), files.get('manifest.json')];
  // An archive may have both. containerd then goes by the OCI one.
  if (index) {
    const { manifests } = ociIndex.parse(await jsonIn(index));
    return Promise.all(
      manifests.map(({ digest, annotations }) => {
        const root = blobs.get(hexOf(digest ?? ''));
        if (!root) throw new Error(`the archive lacks the manifest ${digest}`);
        return imageAt(root, namesIn(annotations), blobs);
      }),
    );
  }
  if (!manifest) throw new Error('the archive has neither manifest.json nor index.json');
  return Promise.all(
    dockerManifest.parse(await jsonIn(manifest)).map(async (entry) => {
      const root = await manifestOf(entry, files, blobs);
      return imageAt(root, entry.RepoTags?.map(qualify) ?? [], blobs);
    }),
  );
}

async function unpackFiles(bytes: AsyncIterable<Buffer>, options: UnpackOptions): Promise<Map<string, File>> {
  const files = new Map<string, () => File>();
  let count = 0;
  await readTar(bytes, options, ({ path, size }): Sink | undefined => {
    const name = posix.normalize(path);
    const claimed = NAMED_BY_DIGEST.exec(name)?.slice(1).join('');
    const copy = join(options.folder, String(count++));
    const isKept = !claimed || size <= MAX_DOCUMENT_BYTES || options.isNeeded(claimed);
    const hash = createHash('sha256');
    let isCompressed: boolean | undefined;
    // containerd checks each blob against its digest, so a name that says it is taken at its word.
    files.set(name, () => ({
      size,
      sha256: claimed ?? hash.digest('hex'),
      isCompressed: isCompressed ?? false,
      read: () => readChunks(copy),
    }));
    if (isKept) writeFileSync(copy, '');
    return (chunk) => {
      isCompressed ??= isGzip(chunk);
      if (isKept) appendFileSync(copy, chunk);
      if (!claimed) hash.update(chunk);
    };
  });
  return new Map([...files].map(([name, finish]) => [name, finish()]));
}

/** Docker's format has no manifest, so this makes the one that containerd would. */
async function manifestOf(
  { Config = '', Layers = [] }: z.output<typeof dockerManifest>[number],
  files: Map<string, File>,
  blobs: Map<string, File>,
): Promise<Layer> {
  const config = files.get(posix.normalize(Config));
  if (!config) throw new Error(`the archive lacks the configuration ${Config}`);
  const diffIds = configuration.parse(await jsonIn(config)).rootfs?.diff_ids ?? [];
  const layers = Layers.map((path, at) => {
    // A layer that occurs twice is a link the second time.
    const layer = files.get(posix.normalize(path)) ?? blobs.get(hexOf(diffIds[at] ?? ''));
    if (!layer) throw new Error(`the archive lacks the layer ${path}`);
    return describe(layer, `application/vnd.oci.image.layer.v1.tar${layer.isCompressed ? '+gzip' : ''}`);
  });
  const described = describe(config, 'application/vnd.oci.image.config.v1+json');
  return layerOfBytes(JSON.stringify({ schemaVersion: 2, mediaType: OCI_MANIFEST, config: described, layers }));
}

/** An index may list platforms whose files the archive leaves out. */
async function imageAt(root: Layer, names: string[], available: Map<string, File>): Promise<UnpackedImage> {
  const image: UnpackedImage = { names, root, blobs: [], architectures: [] };
  const documents = new Set([root]);
  for (const blob of documents) {
    if (blob.size > MAX_DOCUMENT_BYTES) throw new Error(`the manifest sha256:${blob.sha256} is too large`);
    const document = await documentIn(blob);
    const parts = 'manifests' in document ? document.manifests : [document.config, ...document.layers];
    const present = parts.flatMap(({ digest }) => available.get(hexOf(digest)) ?? []);
    image.blobs.push(...present);
    if ('manifests' in document) for (const each of present) documents.add(each);
    else if (present[0] && present.length === parts.length) {
      image.architectures.push(configuration.parse(await jsonIn(present[0])).architecture ?? 'unknown');
    }
  }
  if (image.architectures.length === 0) throw new Error(`the archive lacks layers of ${names[0] ?? 'an image'}`);
  return image;
}

async function jsonIn(file: Layer): Promise<unknown> {
  if (file.size > MAX_DOCUMENT_BYTES) throw new Error('an index or a configuration in the archive is too large');
  return JSON.parse((await buffer(file.read())).toString());
}
