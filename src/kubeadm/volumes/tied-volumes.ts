import type { NodeSpec } from '../../config/nodes.ts';
import type { Step } from '../../engine/step.ts';
import type { KubeClient } from '../../kube/client.ts';
import { labelOf, type NodeObject, type Pod } from '../../kube/objects.ts';
import { HOSTNAME_LABEL, type Labels, type Selectable, ZONE_LABEL } from '../../kube/selectors.ts';
import { fitsNode, isClaimedBy, PERSISTENT_VOLUMES, type PersistentVolume, pathOnNode } from '../../kube/volumes.ts';
import { dataPathsOf, isWithin, normalPath } from './host-paths.ts';
import { readVolumeNotes, type VolumeNote, writeVolumeNote } from './volume-notes.ts';

/** A volume whose data no pod can reach once a node has left. */
export interface TiedVolume {
  node: string;
  /** A PersistentVolume's name, or "hostPath PATH of pod NAMESPACE/NAME". */
  name: string;
  /** Where its data is on the node, for a hostPath or local volume. */
  path?: string;
}

const INLINE = 'hostPath ';

export interface Storage {
  nodes: Selectable[];
  volumes: PersistentVolume[];
  pods: Pod[];
  /** By node. */
  notes: Map<string, VolumeNote>;
}

/**
 * The volumes that are lost if the named nodes all leave, or are all recreated. `arriving` has the labels of
 * each node that is yet to come; a replacement has the old node's name as its `kubernetes.io/hostname`, and so
 * gets that node's zone. A volume that is tied to several nodes is listed for each.
 */
export async function tiedVolumes(
  kube: KubeClient,
  leaving: string[],
  arriving: Labels[],
  step: Step,
): Promise<TiedVolume[]> {
  return leaving.length === 0 ? [] : findTiedVolumes(await readStorage(kube, step), leaving, arriving);
}

/** A node of the file, as one of `arriving`. */
export function arrivalOf({ name, labels }: NodeSpec): Labels {
  return { ...labels, [HOSTNAME_LABEL]: name };
}

/** A pod's hostPath in one of these folders is the same on its next node. A PersistentVolume may still be tied. */
export function isShared({ name, path }: TiedVolume, sharedPaths: string[]): boolean {
  return name.startsWith(INLINE) && isWithin(path ?? '', sharedPaths);
}

/** For a plan's `dataLoss`. */
export function describeVolumes(volumes: TiedVolume[]): string {
  return `the volumes ${[...new Set(volumes.map(({ name }) => name))].join(', ')}`;
}

export function findTiedVolumes(storage: Storage, leaving: string[], arriving: Labels[]): TiedVolume[] {
  const { nodes, volumes, pods, notes } = storage;
  const staying = nodes.filter(({ name = '' }) => !leaving.includes(name));
  const coming = arriving.flatMap(({ [HOSTNAME_LABEL]: name, ...labels }) => {
    if (staying.some((node) => node.name === name)) return [];
    // A replacement is in the zone of the node whose name it takes, and has none of that node's disks.
    const former = Object.entries(nodes.find((node) => node.name === name)?.labels ?? {});
    return { labels: { ...Object.fromEntries(former.filter(([key]) => ZONE_LABEL.test(key))), ...labels } };
  });
  const users = new Map(volumes.map((volume) => [volume, nodesUsing(volume, pods)]));

  return leaving.flatMap((name) => {
    const note = notes.get(name);
    const node = nodes.find((each) => each.name === name) ?? {
      name,
      labels: note?.labels ?? { [HOSTNAME_LABEL]: name },
    };
    const isTied = (volume: PersistentVolume): boolean => {
      const isOnDisk = pathOnNode(volume) !== undefined;
      const usedOn = users.get(volume) ?? [];
      if (isOnDisk && (usedOn.includes(name) || note?.volumes.includes(idOf(volume)))) return true;
      if (!fitsNode(volume, node)) return false;
      // Claimed, and no pod shows which node has its data: it may be this one.
      if (isOnDisk && volume.spec.claimRef && usedOn.length === 0) return true;
      if (!isOnDisk && !volume.spec.nodeAffinity?.required) return false;
      return ![...staying, ...(isOnDisk ? [] : coming)].some((other) => fitsNode(volume, other));
    };
    const persistent = volumes.filter(isTied).map((volume) => {
      const path = pathOnNode(volume);
      return { node: name, name: volume.metadata.name, ...(path !== undefined && { path: normalPath(path) }) };
    });
    const inline = Object.entries(noteOn(storage, name).paths).map(([path, pod]) => ({
      node: name,
      name: `${INLINE}${path} of pod ${pod}`,
      path,
    }));
    return [...persistent, ...inline];
  });
}

/** Before a node's pods or its Node go, records what only they show, so that a rerun asks for the same consent. */
export async function noteVolumes(kube: KubeClient, name: string, step: Step): Promise<void> {
  const storage = await readStorage(kube, step);
  if (findTiedVolumes(storage, [name], []).length > 0) await writeVolumeNote(kube, name, noteOn(storage, name), step);
}

/** What is on record for a node, with what is to be seen there now. */
export function noteOn({ nodes, volumes, pods, notes }: Storage, name: string): VolumeNote {
  const earlier = notes.get(name);
  const here = pods.filter(({ spec }) => spec.nodeName === name);
  const isHere = (volume: PersistentVolume): boolean =>
    earlier?.volumes.includes(idOf(volume)) ||
    (pathOnNode(volume) !== undefined && nodesUsing(volume, here).length > 0);
  const paths = here.flatMap((pod) => dataPathsOf(pod).map((path) => [path, labelOf(pod)] as const));
  return {
    labels: nodes.find((node) => node.name === name)?.labels ?? earlier?.labels,
    volumes: volumes.filter(isHere).map(idOf),
    paths: { ...earlier?.paths, ...Object.fromEntries(paths) },
  };
}

function idOf({ metadata }: PersistentVolume): string {
  return metadata.uid ?? metadata.name;
}

function nodesUsing(volume: PersistentVolume, pods: Pod[]): string[] {
  return pods.flatMap(({ metadata, spec }) =>
    isClaimedBy(volume, metadata.namespace, spec.volumes) ? (spec.nodeName ?? []) : [],
  );
}

async function readStorage(kube: KubeClient, step: Step): Promise<Storage> {
  const [nodes, volumes, pods, notes] = await Promise.all([
    kube.all<NodeObject>('/api/v1/nodes', step),
    kube.all<PersistentVolume>(PERSISTENT_VOLUMES, step),
    kube.all<Pod>('/api/v1/pods', step),
    readVolumeNotes(kube, step),
  ]);
  return { nodes: nodes.map(({ metadata }) => metadata), volumes, pods, notes };
}
