import { stat } from 'node:fs/promises';
import { posix } from 'node:path';
import { z } from 'zod';
import { Failure, messageOf } from '../engine/finding.ts';
import type { Step } from '../engine/step.ts';
import { checksumOf, readChunks } from './cache.ts';
import { readTar } from './read-tar.ts';
import type { Payload } from './tar.ts';

/** An archive from `artifacts.images`. */
export interface UserArchive extends Payload {
  path: string;
  sha256: string;
  /** As containerd will name its images. */
  names: string[];
}

const MAX_INDEX_BYTES = 4 * 1024 * 1024;
/** Images compress to about a third, and zeros to a thousandth. */
const MAX_COMPRESSION_RATIO = 100;
const ALWAYS_ALLOWED_BYTES = 256 * 1024 * 1024;
const SAVE_AGAIN = 'create the archive with `podman save NAME:TAG` or `docker save NAME:TAG`, plain or gzipped';
export const dockerManifest = z.array(
  z.object({
    RepoTags: z.array(z.string()).nullish(),
    Config: z.string().optional(),
    Layers: z.array(z.string()).optional(),
  }),
);
export const ociIndex = z.object({
  manifests: z.array(
    z.object({ digest: z.string().optional(), annotations: z.record(z.string(), z.string()).optional() }),
  ),
});

export async function readUserArchives(paths: string[], step: Step): Promise<UserArchive[]> {
  const archives = await Promise.all(paths.map((path) => readUserArchive(path, step)));
  for (const archive of archives) {
    for (const name of archive.names) {
      const first = archives.find(({ names }) => names.includes(name));
      if (first?.sha256 === archive.sha256) continue;
      const cause = `the image ${name} is both in this archive and in ${first?.path}`;
      throw invalidArchive(archive.path, cause, 'list only one of the two archives under `artifacts.images`');
    }
  }
  return archives;
}

export function invalidArchive(subject: string, cause: string, fix = SAVE_AGAIN): Failure {
  return new Failure({ code: 'image-archive-invalid', subject, cause, fix });
}

async function readUserArchive(path: string, step: Step): Promise<UserArchive> {
  const [checksum, names] = await Promise.all([
    checksumOf(path, step.signal),
    imageNames(path, step.signal).catch((error: unknown) => {
      step.signal.throwIfAborted();
      throw invalidArchive(path, `the file is not a complete image archive: ${messageOf(error)}`);
    }),
  ]);
  if (names.length === 0) throw invalidArchive(path, 'the archive contains no named image, so no pod could use it');
  return { ...checksum, path, names, read: () => readChunks(path) };
}

/** An archive may have both indexes. containerd then goes by the OCI one. */
async function imageNames(file: string, signal: AbortSignal): Promise<string[]> {
  const indexes = new Map<string, Buffer[]>();
  const mostBytes = await unpackedLimitOf(file);
  await readTar(readChunks(file), { mostBytes, signal }, ({ path, size }) => {
    const name = posix.normalize(path);
    if ((name !== 'index.json' && name !== 'manifest.json') || size >= MAX_INDEX_BYTES) return undefined;
    const chunks: Buffer[] = [];
    indexes.set(name, chunks);
    return (chunk) => void chunks.push(chunk);
  });
  const parsed = (chunks: Buffer[]): unknown => JSON.parse(Buffer.concat(chunks).toString());
  const oci = indexes.get('index.json');
  if (oci) return ociIndex.parse(parsed(oci)).manifests.flatMap(({ annotations }) => namesIn(annotations));
  const docker = indexes.get('manifest.json');
  if (!docker) throw new Error('the archive has neither manifest.json nor index.json');
  return dockerManifest.parse(parsed(docker)).flatMap(({ RepoTags }) => RepoTags?.map(qualify) ?? []);
}

export async function unpackedLimitOf(file: string): Promise<number> {
  return Math.max(ALWAYS_ALLOWED_BYTES, (await stat(file)).size * MAX_COMPRESSION_RATIO);
}

/** The name in the annotations of an entry of an OCI index, if there is one. */
export function namesIn(annotations: Record<string, string> = {}): string[] {
  // A reference that is only a tag names no image.
  const reference = annotations['org.opencontainers.image.ref.name']?.match(/.*[/:@].*/)?.[0];
  return [annotations['io.containerd.image.name'] ?? reference ?? []].flat();
}

/** The full name that a runtime gives a short one such as `my-app:1`. */
export function qualify(name: string): string {
  const [first = '', ...rest] = name.split('/');
  const hasRegistry = rest.length > 0 && (/[.:]/.test(first) || first === 'localhost');
  const [registry, path] = hasRegistry ? [first, rest.join('/')] : ['docker.io', name];
  const library = registry === 'docker.io' && !path.includes('/') ? 'library/' : '';
  return `${registry}/${library}${path}${/[:@]/.test(path) ? '' : ':latest'}`;
}
