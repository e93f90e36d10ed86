import { basename } from 'node:path';
import { imageNameOf, type SourceImage } from '../../artifacts/source.ts';
import type { Payload } from '../../artifacts/tar.ts';
import type { UserArchive } from '../../artifacts/user-images.ts';
import type { NodeSpec } from '../../config/nodes.ts';
import { counted } from '../../engine/counted.ts';
import { createOrRepair } from '../../engine/drift.ts';
import { NotYet } from '../../engine/finding.ts';
import type { Resource } from '../../engine/resource.ts';
import { allFinished } from '../../engine/settle.ts';
import type { Step } from '../../engine/step.ts';
import { ARCHIVE_LABEL, COMPONENTS, INCOMING } from '../../host/layout.ts';
import { type Script, sh } from '../../host/shell.ts';
import type { Desired, Recorded, Topology } from '../cluster.ts';
import { downloadsFrom, draftOf, send } from './delivery/draft.ts';
import { pull } from './delivery/pull.ts';
import type { Node } from './node.ts';

const ON_EVERY_NODE: SourceImage[] = ['pause', 'haproxy', 'kube-proxy', 'coredns', 'busybox'];

export function systemImagesOf({ settings, stateHandle }: Desired & Recorded, role: NodeSpec['role']): SourceImage[] {
  const onControlPlanes: SourceImage[] = [...COMPONENTS, ...(settings.vip ? (['keepalived'] as const) : [])];
  return [...ON_EVERY_NODE, ...(stateHandle.state.addOns ?? []), ...(role === 'control-plane' ? onControlPlanes : [])];
}

/** A system image's tag already says which it is. */
export const SYSTEM_STAMP = 'system';

/** Of an archive on standard input, packed or not. */
export const IMPORT: Script = sh`gzip --decompress --stdout --force | { ctr --namespace k8s.io images import -; cat >/dev/null; }`;

interface Missing {
  system: SourceImage[];
  archives: UserArchive[];
}

export function images(cluster: Desired & Recorded, node: Node): Resource<Missing> {
  const { source, userArchives } = cluster;
  const system = systemImagesOf(cluster, node.spec.role);
  const count = userArchives.reduce((sum, { names }) => sum + names.length, system.length);
  // Facts from while containerd did not respond are of no use to a retry.
  let notBefore = 0;
  return {
    ...node.resource('images', 'runtime'),
    async observe(step) {
      const { images: present } = await node.facts({ ...step, notBefore: Math.max(step.notBefore ?? 0, notBefore) });
      if (!present) {
        notBefore = performance.now();
        throw new NotYet(`containerd on ${node.name} does not respond`);
      }
      if (present.size === 0) return undefined;
      return {
        system: system.filter((image) => present.get(imageNameOf(source, image)) !== SYSTEM_STAMP),
        archives: userArchives.filter(({ names, sha256 }) => names.some((name) => present.get(name) !== sha256)),
      };
    },
    diff: createOrRepair(`load ${counted(count, 'image')}`, (missing) => {
      const names = [...missing.system, ...missing.archives.map(({ path }) => basename(path))];
      return names.length > 0 ? `load ${names.join(', ')}` : undefined;
    }),
    async reconcile(missing = { system, archives: userArchives }, step) {
      if (missing.system.length > 0) await loadSystemImages(cluster, node, missing.system, step);
      for (const archive of missing.archives) {
        await load(node, archive, basename(archive.path), stamp(archive.names, archive.sha256), step);
      }
    },
  };
}

/** Source `packages` once made etcd's image without etcdctl, under the same name. */
export async function loadEtcdctl(cluster: Desired & Topology, step: Step): Promise<void> {
  if (cluster.pins.source !== 'packages') return;
  await allFinished(cluster.controlPlanes.map((node) => loadSystemImages(cluster, node, ['etcd'], step)));
}

async function loadSystemImages(cluster: Desired, node: Node, wanted: SourceImage[], step: Step): Promise<void> {
  const { source } = cluster;
  const traits = await node.machine.traits(step);
  const published = downloadsFrom(cluster, traits);
  const names = wanted.map((image) => imageNameOf(source, image));
  const script = stamp(names, SYSTEM_STAMP);
  if (!published) {
    return load(node, await source.images(wanted, traits.architecture, step), 'system images', script, step);
  }
  for (const image of wanted) await pull(cluster, node, published, image, step);
  await node.changeOwn({ purpose: 'keep the system images', script }, step);
}

/** It goes on last, so an import that was interrupted is done again. Pinned images escape garbage collection. */
export function stamp(names: string[], value: string): Script {
  const labels = [`${ARCHIVE_LABEL}=${value}`, 'io.cri-containerd.pinned=pinned'];
  return sh`${names.map((name) => sh`ctr --namespace k8s.io images label -- ${name} ${labels}`)}`;
}

async function load(node: Node, archive: Payload, label: string, stamping: Script, step: Step): Promise<void> {
  const draft = draftOf(`${INCOMING}/images`);
  await send(node.machine.host, archive, draft, label, step);
  const script = sh`
    exec <${draft.path}; rm ${draft.path}
    ${IMPORT}
    ${stamping}`;
  await node.changeOwn({ purpose: `load ${label}`, script }, step);
}
