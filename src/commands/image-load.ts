import { existsSync, statSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { readChunks } from '../artifacts/cache.ts';
import { hexOf } from '../artifacts/checksums.ts';
import { type UnpackedImage, unpackImages } from '../artifacts/oci/unpack.ts';
import { invalidArchive, qualify, unpackedLimitOf } from '../artifacts/user-images.ts';
import type { Result } from '../engine/events.ts';
import { Failure, type Finding, finding, findingsOf, messageOf } from '../engine/finding.ts';
import { allFinished } from '../engine/settle.ts';
import { type Step, substep } from '../engine/step.ts';
import { labelOf, type Pod } from '../kube/objects.ts';
import { recordedTopology } from '../kubeadm/assemble.ts';
import { withPooledNodes } from '../kubeadm/cluster.ts';
import type { Connection } from '../kubeadm/connection.ts';
import { hasImage, type ImageStore, readImageStore, sendImages } from '../kubeadm/node/image-store.ts';
import { openKubeadm } from '../run/drivers.ts';
import { type Options, operate } from '../run/operate.ts';

export interface Loaded {
  /** As pods are to name them, each with the nodes that did not have it yet. */
  images?: { name: string; nodes: string[] }[];
  /** To all nodes together. */
  bytesSent?: number;
  /** Those that run an earlier image of the same name. */
  outdatedPods?: { pod: string; image: string }[];
}

/** An image under one name. `content` is absent if every node has it. */
interface Wanted {
  name: string;
  /** A pod that runs it reports one of these checksums. */
  ids: string[];
  content?: UnpackedImage;
}

const NODES_AT_ONCE = 8;

/** Puts images from a container engine, or from archives, on every node. */
export function imageLoad(sources: string[], options: Options): Promise<Result & Loaded> {
  return operate<Loaded>({ command: 'image load' }, options, async (run) => {
    const { step } = run;
    const connection = await (await openKubeadm(run)).connection();
    await connection.requireStarted();
    const nodes = await withPooledNodes(recordedTopology(connection), step);
    const limit = pLimit(NODES_AT_ONCE);
    const reading = limit.map(nodes, (node) => readImageStore(node, step));
    // Asked while the engine saves the images.
    const listing = reading.then(() => listPods(connection)).catch(() => ({ pods: [], findings: [] }));
    const [stores, ...found] = await Promise.all([reading, ...sources.map((each) => read(connection, each, reading))]);
    // As with an engine's own `load`, the last image of a name wins.
    const wanted = [...new Map(found.flat().map((image) => [image.name, image])).values()];
    await checkArchitectures(stores, wanted, step);

    const lacks = ({ images }: ImageStore, { name, content }: Wanted): boolean =>
      content !== undefined && images.get(name) !== content.root.sha256;
    const send = (store: ImageStore): Promise<number> | number => {
      const images = wanted.flatMap((each) =>
        each.content && lacks(store, each) ? { ...each.content, name: each.name } : [],
      );
      if (images.length === 0) return 0;
      const activity = `load ${images.map(({ name }) => name).join(', ')}`;
      return substep(
        step,
        store.node.id('images'),
        activity,
        (sending) => sendImages(store, images, sending),
        'update',
      );
    };
    const sizes = await allFinished(stores.map((store) => limit(() => send(store))));
    const { pods, findings } = await listing;
    return {
      images: wanted.map((image) => ({
        name: image.name,
        nodes: stores.filter((store) => lacks(store, image)).map(({ node }) => node.name),
      })),
      bytesSent: sizes.reduce((sum, size) => sum + size, 0),
      ...(findings.length === 0 && { outdatedPods: outdatedPods(pods, wanted) }),
      findings,
    };
  });
}

/** A path that exists is an archive, and anything else names an image. */
async function read(connection: Connection, source: string, reading: Promise<ImageStore[]>): Promise<Wanted[]> {
  const { run, infrastructure } = connection;
  const isArchive = /^[./~]|\.(tar|tgz|gz)$/.test(source) || isFile(source);
  if (!isFile(source) && (isArchive || !infrastructure.findImage)) {
    const fix = isArchive
      ? 'correct the path'
      : 'on this platform, name an archive from `docker save` or `podman save`';
    throw new Failure({ code: 'path-missing', subject: source, cause: 'there is no such file', fix });
  }
  const [image, stores] = await Promise.all([
    isArchive ? undefined : infrastructure.findImage?.(source, run.step),
    reading,
  ]);
  // Podman knows app:1 as localhost/app:1, and a pod that names app:1 means docker.io/library/app:1.
  const typed = image && !hexOf(image.id).startsWith(hexOf(source)) ? [qualify(source)] : [];
  const [name] = typed;
  if (image && name && stores.every((store) => hasImage(store, name, image.id))) {
    return [{ name, ids: [hexOf(image.id), ...stores.flatMap(({ images }) => images.get(name) ?? [])] }];
  }

  const unpacked = await substep(run.step, `read/${source}`, `read ${source}`, async (step) =>
    unpackImages(image?.save(step) ?? readChunks(source), {
      folder: await mkdtemp(join(await run.folder(), 'image-')),
      mostBytes: image ? Infinity : await unpackedLimitOf(source),
      signal: step.signal,
      isNeeded: (sha256) => stores.some(({ blobs }) => !blobs.has(sha256)),
    }),
  ).catch((error: unknown) => {
    if (error instanceof Failure || (error instanceof Error && 'syscall' in error)) throw error;
    throw invalidArchive(source, `the file is not a complete image archive: ${messageOf(error)}`);
  });
  const named = unpacked.flatMap((content) => {
    const ids = [content.root, ...content.blobs].map(({ sha256 }) => sha256);
    return [...new Set([...typed, ...content.names.map(qualify)])].map((each) => ({ name: each, ids, content }));
  });
  if (named.length > 0) return named;
  throw invalidArchive(
    source,
    'the image has no name, so no pod could use it',
    'tag the image, and load it by that name',
  );
}

function isFile(path: string): boolean {
  return existsSync(path) && !statSync(path).isDirectory();
}

/** containerd would import such an image, and the kubelet then try to pull it. */
async function checkArchitectures(stores: ImageStore[], wanted: Wanted[], step: Step): Promise<void> {
  for (const { node } of stores) {
    const { architecture } = await node.machine.traits(step);
    const other = wanted.find(({ content }) => content && !content.architectures.includes(architecture));
    if (!other) continue;
    const cause = `the image is for ${other.content?.architectures.join(' and ')}, but ${node.name} is ${architecture}`;
    const fix = `build or pull it with --platform linux/${architecture}`;
    throw new Failure({ code: 'architecture-unavailable', subject: other.name, cause, fix });
  }
}

async function listPods({ access, run }: Connection): Promise<{ pods: Pod[]; findings: Finding[] }> {
  try {
    return { pods: await access.kube.all<Pod>('/api/v1/pods', run.step), findings: [] };
  } catch (error) {
    const [found] = findingsOf(error, 'API');
    const cause = `the pods could not be checked for earlier images: ${found?.cause}`;
    return { pods: [], findings: found ? [finding({ ...found, cause }, 'warning')] : [] };
  }
}

function outdatedPods(pods: Pod[], wanted: Wanted[]): Loaded['outdatedPods'] {
  return pods.flatMap(({ metadata, spec, status }) => {
    const statuses = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
    const images = [...(spec.initContainers ?? []), ...spec.containers].flatMap(({ name, image = '' }) => {
      const { state, imageID = '' } = statuses.find((each) => each.name === name) ?? {};
      const loaded = wanted.find((each) => each.name === qualify(image));
      return state?.running && loaded && !loaded.ids.includes(imageID.slice(-64)) ? loaded.name : [];
    });
    return metadata.deletionTimestamp
      ? []
      : [...new Set(images)].map((image) => ({ pod: labelOf({ metadata }), image }));
  });
}
