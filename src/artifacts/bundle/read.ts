import { createReadStream } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { Header } from 'tar/header';
import { z } from 'zod';
import { dotted } from '../../config/explain.ts';
import { Failure, ignoreMissing } from '../../engine/finding.ts';
import { tryOrUndefined } from '../../engine/lenient.ts';
import { Memo } from '../../engine/memo.ts';
import type { Step } from '../../engine/step.ts';
import { sha256 } from '../../host/files.ts';
import { type Checksum, checksumOfChunks } from '../cache.ts';
import type { Layer } from '../image-archive.ts';
import { parseJson } from '../oci/image.ts';
import { BLOCK } from '../tar.ts';
import { BUNDLE_FORMAT, entryOf, MANIFEST, MANIFEST_CHECKSUM, type Manifest, manifestSchema } from './manifest.ts';

const MAX_MANIFEST_BYTES = 4 * 1024 * 1024;
const MAX_ENTRIES = 100_000;

interface Extent {
  start: number;
  size: number;
}

/** A bundle, read in place without unpacking. */
export interface Bundle {
  path: string;
  manifest: Manifest;
  /** Checked against its checksum once per run, before any of it is used. */
  blob(wanted: Checksum, step: Step): Promise<Layer>;
}

/** Reads only the manifest and the headers, which is enough to tell that the file is truncated. */
export async function openBundle(path: string): Promise<Bundle> {
  const handle = await open(path).catch(ignoreMissing);
  if (!handle) {
    throw new Failure({
      code: 'path-missing',
      subject: path,
      cause: 'there is no such file',
      fix: 'correct `artifacts.bundle`',
    });
  }
  try {
    const { size } = await handle.stat();
    const extents = await extentsIn(handle, path);
    const manifest = await manifestIn(handle, extents, path);
    const labels = labelsOf(manifest);
    const extentOf = (checksum: string): Extent => {
      const extent = extents.get(entryOf(checksum));
      if (extent && extent.start + extent.size <= size) return extent;
      const entry = `${labels.get(checksum)} (${entryOf(checksum)})`;
      throw damaged(
        path,
        extent ? `the bundle is truncated in ${entry}` : `the bundle is truncated or damaged before ${entry}`,
      );
    };
    // The entry in which the file ends says more than those that are missing after it.
    for (const checksum of labels.keys()) if (extents.has(entryOf(checksum))) extentOf(checksum);
    for (const checksum of labels.keys()) extentOf(checksum);

    const verify = async (wanted: Checksum, step: Step): Promise<Layer> => {
      const extent = extentOf(wanted.sha256);
      const actual = await checksumOfChunks(readExtent(path, extent), step.signal);
      if (actual.sha256 === wanted.sha256) return { ...actual, read: () => readExtent(path, extent) };
      const cause = `${labels.get(wanted.sha256)} (${entryOf(wanted.sha256)}) fails its checksum`;
      throw damaged(path, cause, [`expected ${wanted.sha256}`, `found ${actual.sha256}`]);
    };
    const verified = new Map<string, Memo<[Checksum, Step], Layer>>();
    return {
      path,
      manifest,
      blob(wanted, step) {
        const memo = verified.get(wanted.sha256) ?? new Memo(verify);
        verified.set(wanted.sha256, memo);
        return memo.get(wanted, step);
      },
    };
  } finally {
    await handle.close();
  }
}

/** Up to the end of the archive, or the first header that is not one. */
async function extentsIn(handle: FileHandle, path: string): Promise<Map<string, Extent>> {
  const extents = new Map<string, Extent>();
  for (let offset = 0, count = 0; count <= MAX_ENTRIES; count++) {
    const header = headerIn(await bytesAt(handle, { start: offset, size: BLOCK }));
    if (!header?.cksumValid || !header.path || header.size === undefined || header.size < 0) return extents;
    extents.set(header.path, { start: offset + BLOCK, size: header.size });
    offset += BLOCK + Math.ceil(header.size / BLOCK) * BLOCK;
  }
  throw damaged(path, `the bundle has more than the limit of ${MAX_ENTRIES} entries`);
}

function headerIn(block: Buffer): Header | undefined {
  return tryOrUndefined(() => new Header(block));
}

async function manifestIn(handle: FileHandle, extents: Map<string, Extent>, path: string): Promise<Manifest> {
  const contentOf = async (name: string): Promise<Buffer | undefined> => {
    const extent = extents.get(name);
    return extent && extent.size <= MAX_MANIFEST_BYTES ? bytesAt(handle, extent) : undefined;
  };
  const bytes = await contentOf(MANIFEST);
  if (!bytes) {
    throw new Failure({
      code: 'bundle-damaged',
      subject: path,
      cause: `the file is not a bundle, which is an uncompressed tar that contains ${MANIFEST}`,
      fix: 'use the file that `launchway artifacts pack` created; if it was compressed since, decompress it',
    });
  }
  const value = parseJson(z.looseObject({ formatVersion: z.int() }), bytes);
  if (value && value.formatVersion > BUNDLE_FORMAT) {
    throw new Failure({
      code: 'bundle-newer',
      subject: path,
      cause: `the bundle has format ${value.formatVersion}, and this Launchway reads up to ${BUNDLE_FORMAT}`,
      fix: 'upgrade Launchway, or pack the bundle with this version',
    });
  }
  if (!(await contentOf(MANIFEST_CHECKSUM))?.toString().startsWith(sha256(bytes))) {
    throw damaged(path, `the bundle's ${MANIFEST} is truncated or fails its checksum`);
  }
  const { data, error } = manifestSchema.safeParse(value);
  if (data) return data;
  throw damaged(
    path,
    `the bundle's ${MANIFEST} is not valid`,
    error.issues.slice(0, 5).map(({ path: at, message }) => `${dotted(at)}: ${message}`),
  );
}

/** What each blob is, by its checksum. */
function labelsOf({ architectures, nodeRoot, components }: Manifest): Map<string, string> {
  const labels = new Map<string, string>();
  for (const [architecture, { parts, images, etcdPatch }] of Object.entries(architectures)) {
    for (const [name, blob] of Object.entries(parts)) labels.set(blob.sha256, `${name} for ${architecture}`);
    for (const [name, { root, blobs }] of Object.entries({ ...(etcdPatch && { etcdPatch }), ...images })) {
      for (const blob of [root, ...blobs]) labels.set(blob.sha256, `the image ${name} for ${architecture}`);
    }
  }
  if (nodeRoot) labels.set(nodeRoot.layer.sha256, "the nodes' operating system");
  for (const [machine, tools] of Object.entries(components?.tools ?? {})) {
    for (const [name, blob] of Object.entries(tools)) labels.set(blob.sha256, `${name} for ${machine}`);
  }
  for (const { address, archive } of components?.charts ?? []) labels.set(archive.sha256, `the chart ${address}`);
  for (const [name, { root, blobs }] of Object.entries(components?.images ?? {})) {
    for (const blob of [root, ...blobs]) labels.set(blob.sha256, `the image ${name}`);
  }
  return labels;
}

async function bytesAt(handle: FileHandle, { start, size }: Extent): Promise<Buffer> {
  const { buffer, bytesRead } = await handle.read(Buffer.alloc(size), 0, size, start);
  return buffer.subarray(0, bytesRead);
}

async function* readExtent(path: string, { start, size }: Extent): AsyncIterable<Buffer> {
  if (size > 0) yield* createReadStream(path, { start, end: start + size - 1, highWaterMark: 256 * 1024 });
}

function damaged(subject: string, cause: string, evidence: string[] = []): Failure {
  return new Failure({
    code: 'bundle-damaged',
    subject,
    cause,
    evidence,
    fix: 'copy the bundle again, or recreate it with `launchway artifacts pack`',
  });
}
