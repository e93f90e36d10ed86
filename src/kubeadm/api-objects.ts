import type { Resource } from '../engine/resource.ts';
import type { Step } from '../engine/step.ts';
import { contains, type KubeObject, pathOf } from '../kube/objects.ts';
import { apiResource, type Clients, type Topology } from './cluster.ts';

interface ApiObjects {
  id: string;
  needs?: string[];
  objects: KubeObject[];
  /** Objects of these kinds are created, and then the user's to change. */
  editableKinds?: string[];
  isWanted: boolean;
  /** The plan's reasons. */
  creation: string;
  removal: string;
  beforeRemoval?(step: Step): Promise<void>;
}

/** Tells Launchway's objects from those of the same name that the user has created. */
const MANAGED = { 'app.kubernetes.io/managed-by': 'launchway' };

/** Keeps a few objects in the cluster, or removes them. Fields that others have added are left alone. */
export function apiObjects(cluster: Topology & Clients, spec: ApiObjects): Resource<(KubeObject | undefined)[]> {
  const { kube } = cluster.access;
  const objects = spec.objects.map((each) => ({
    ...each,
    metadata: { ...each.metadata, labels: { ...each.metadata.labels, ...MANAGED } },
  }));
  const ownOf = (live: (KubeObject | undefined)[]): KubeObject[] =>
    objects.filter((_, at) => contains(live[at]?.metadata.labels, MANAGED));
  const driftedOf = (live: (KubeObject | undefined)[]): KubeObject[] =>
    objects.filter((each, at) => !(spec.editableKinds?.includes(each.kind) ? live[at] : contains(live[at], each)));
  return {
    ...apiResource(spec.id, cluster, ...(spec.needs ?? [])),
    async observe(step) {
      const read = (some: KubeObject[]): Promise<(KubeObject | undefined)[]> =>
        Promise.all(some.map((object) => kube.get<KubeObject>(pathOf(object), step)));
      // The first is created first and deleted last.
      return spec.isWanted || ownOf(await read(objects.slice(0, 1))).length > 0 ? read(objects) : [];
    },
    diff(live = []) {
      if (!spec.isWanted) return ownOf(live).length > 0 ? { action: 'delete', reason: spec.removal } : undefined;
      if (!live.some(Boolean)) return { action: 'create', reason: spec.creation };
      const drifted = driftedOf(live).map(({ kind, metadata }) => `${kind} ${metadata.name}`);
      return drifted.length > 0 ? { action: 'update', reason: `restore ${drifted.join(', ')}` } : undefined;
    },
    async reconcile(live = [], step) {
      if (spec.isWanted) {
        for (const object of driftedOf(live)) await kube.apply(object, step);
        return;
      }
      await spec.beforeRemoval?.(step);
      for (const object of ownOf(live).reverse()) await kube.deleteGracefully(pathOf(object), step);
    },
  };
}
