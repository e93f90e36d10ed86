import { hexOf } from '../../artifacts/checksums.ts';
import { type OciImage, ociArchive } from '../../artifacts/oci/image.ts';
import { withProgress } from '../../artifacts/source.ts';
import type { Step } from '../../engine/step.ts';
import { gather, run } from '../../host/host.ts';
import { sh } from '../../host/shell.ts';
import { TRANSFER_SECONDS } from './delivery/draft.ts';
import type { Node } from './node.ts';

/** What a node's containerd holds. */
export interface ImageStore {
  node: Node;
  /** The checksums of its blobs. */
  blobs: Set<string>;
  /** By name, the checksum of the image's manifest or index. */
  images: Map<string, string>;
}

export async function readImageStore(node: Node, step: Step): Promise<ImageStore> {
  const questions = {
    blobs: sh`ctr --namespace k8s.io content list --quiet`,
    images: sh`ctr --namespace k8s.io images list`,
  };
  const { blobs, images } = await gather(node.machine.host, 'list the images', questions, step);
  const rows = images.slice(1).map((row) => row.split(/\s+/));
  return {
    node,
    blobs: new Set(blobs.map(hexOf)),
    images: new Map(rows.map(([name = '', , digest = '']) => [name, hexOf(digest)])),
  };
}

/** The kubelet's runtime names each image by its ID too, which is the digest of its configuration. */
export function hasImage({ images }: ImageStore, name: string, id: string): boolean {
  const root = images.get(name);
  return root !== undefined && (root === hexOf(id) || root === images.get(id));
}

/** Sends only the blobs that the node lacks, and returns how many bytes that was. */
export async function sendImages({ node, blobs }: ImageStore, images: OciImage[], step: Step): Promise<number> {
  const archive = await ociArchive(
    images.map((image) => ({ ...image, blobs: image.blobs.filter(({ sha256 }) => !blobs.has(sha256)) })),
  );
  // No registry has these images, so they are pinned against the kubelet's garbage collection.
  const script = sh`
    ctr --namespace k8s.io images import -; cat >/dev/null
    ${images.map(({ name }) => sh`ctr --namespace k8s.io images label -- ${name} io.cri-containerd.pinned=pinned`)}`;
  const input = withProgress(archive, 'images', step);
  await run(node.machine.host, { purpose: 'load the images', script, input, seconds: TRANSFER_SECONDS }, step);
  return archive.size;
}
