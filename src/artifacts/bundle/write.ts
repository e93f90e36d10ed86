import { randomUUID } from 'node:crypto';
import { open, readdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { ADD_ONS } from '../../config/add-ons.ts';
import { bringsNewEtcd } from '../../config/versions.ts';
import { writingTo } from '../../engine/disk.ts';
import { Failure, ignoreMissing } from '../../engine/finding.ts';
import { allFinished } from '../../engine/settle.ts';
import { type Step, substep } from '../../engine/step.ts';
import { sha256 } from '../../host/files.ts';
import type { Checksum } from '../cache.ts';
import type { Architecture, Layer } from '../image-archive.ts';
import type { OciImage } from '../oci/image.ts';
import { type Needs, type Source, SYSTEM_IMAGES, withProgress } from '../source.ts';
import { type Payload, payloadOf, tarOf } from '../tar.ts';
import {
  BUNDLE_FORMAT,
  type Contents,
  entryOf,
  MANIFEST,
  MANIFEST_CHECKSUM,
  type Manifest,
  type StoredImage,
} from './manifest.ts';
import { type ComponentNeeds, packComponents } from './write-components.ts';

/** Writes the bundle atomically. Returns its size. */
export async function writeBundle(
  path: string,
  source: Source,
  needs: Needs,
  step: Step,
  components?: ComponentNeeds,
): Promise<number> {
  await refuseToReplaceOther(path);
  const [folder, prefix] = [dirname(path), `.${basename(path)}.draft-`];
  // A killed run's draft is large, and hidden.
  for (const name of await readdir(folder)) if (name.startsWith(prefix)) await rm(join(folder, name), { force: true });
  const draft = join(folder, prefix + randomUUID());
  // Opened first, so that a folder which cannot be written does not cost the downloads.
  const handle = await open(draft, 'wx');
  try {
    const archive = await bundleOf(source, needs, step, components);
    await substep(step, 'pack', `write ${basename(path)}`, async (writing) => {
      for await (const chunk of withProgress(archive, 'writing', writing)) {
        writing.signal.throwIfAborted();
        await writingTo(path, handle.appendFile(chunk));
      }
      await writingTo(path, handle.sync());
    });
    await rename(draft, path);
    return archive.size;
  } finally {
    await handle.close();
    await rm(draft, { force: true });
  }
}

async function refuseToReplaceOther(path: string): Promise<void> {
  const handle = await open(path, 'r+').catch(ignoreMissing);
  if (!handle) return;
  const isFile = (await handle.stat()).isFile();
  const start = isFile ? await handle.read(Buffer.alloc(MANIFEST.length)) : undefined;
  await handle.close();
  if (start && (start.bytesRead === 0 || start.buffer.toString() === MANIFEST)) return;
  throw new Failure({
    code: 'usage',
    subject: path,
    cause: 'the file exists and is not a bundle, so it was left as it is',
    fix: 'name another file',
  });
}

async function bundleOf(source: Source, needs: Needs, step: Step, components?: ComponentNeeds): Promise<Payload> {
  const kept = new Map<string, Layer>();
  const keep = (layer: Layer): Checksum => {
    kept.set(entryOf(layer.sha256), layer);
    return { sha256: layer.sha256, size: layer.size };
  };
  const patch = bringsNewEtcd(source.versions.kubeadm) ? source.etcdPatch : undefined;
  const keepImage = ({ root, blobs }: OciImage): StoredImage => ({ root: keep(root), blobs: blobs.map(keep) });
  // Fetched side by side, but kept in order: equal inputs give an equal bundle.
  const contentsOf = async (architecture: Architecture): Promise<Contents> => {
    const parts = allFinished(
      needs.parts.map(async (name) => ({ name, layer: await source.part(name, architecture, step) })),
    );
    const images = allFinished(
      needs.images.map(async (name) => ({ name, image: await source.image(name, architecture, step) })),
    );
    await allFinished<unknown>([parts, images]);
    const contents: Contents = { parts: {}, images: {} };
    for (const { name, layer } of await parts) contents.parts[name] = keep(layer);
    for (const { name, image } of await images) contents.images[name] = keepImage(image);
    if (patch) contents.etcdPatch = keepImage(await patch.image('etcd', architecture, step));
    return contents;
  };

  const { repository, imageNames, versions, nodeRoot } = source;
  const addOns = ADD_ONS.filter((name) => needs.images.includes(name));
  const manifest: Manifest = {
    formatVersion: BUNDLE_FORMAT,
    kubernetes: versions.kubeadm,
    repository,
    imageNames: Object.fromEntries(SYSTEM_IMAGES.map((name) => [name, imageNames[name]])) as Manifest['imageNames'],
    addOnNames: addOns.length > 0 ? Object.fromEntries(addOns.map((name) => [name, imageNames[name]])) : undefined,
    etcdPatch: patch?.imageNames.etcd,
    versions,
    architectures: {},
  };
  for (const architecture of needs.architectures) manifest.architectures[architecture] = await contentsOf(architecture);
  if (needs.nodeRoot && nodeRoot) {
    const { id, architecture, hasServices } = nodeRoot;
    manifest.nodeRoot = { id, architecture, hasServices, layer: keep(await nodeRoot.layer(step)) };
  }
  if (components) manifest.components = await packComponents(components, needs.architectures, keep, step);
  const text = `${JSON.stringify(manifest, null, 2)}\n`;
  return tarOf([
    { path: MANIFEST, content: payloadOf(text) },
    { path: MANIFEST_CHECKSUM, content: payloadOf(`${sha256(text)}  ${MANIFEST}\n`) },
    ...[...kept].map(([path, content]) => ({ path, content })),
  ]);
}
