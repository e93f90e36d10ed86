import { isDeepStrictEqual } from 'node:util';
import { factsOf } from '../../config/versions.ts';
import type { Resource } from '../../engine/resource.ts';
import type { NodeObject } from '../../kube/objects.ts';
import { apiResource, type Cluster } from '../cluster.ts';
import { CRI_SOCKET } from '../layout.ts';
import type { Node } from '../node.ts';
import { createOrMend } from './drift.ts';

// What the file last asked for is noted on the Node, to tell it from what users and controllers add.
const OWN_LABELS = 'launchway/labels';
const OWN_TAINTS = 'launchway/taints';

type Taints = NonNullable<NodeObject['spec']['taints']>;

const taintId = ({ key, effect }: Taints[number]): string => `${key}:${effect}`;

/** The Node object, with its pod range and the labels and taints of the file. */
export function registration(cluster: Cluster, node: Node): Resource<NodeObject> {
  const { kube } = cluster.access;
  const { labels, taints } = node.spec;
  const path = `/api/v1/nodes/${node.name}`;
  const annotations: Record<string, string> = {
    [OWN_LABELS]: Object.keys(labels).sort().join(','),
    [OWN_TAINTS]: taints.map(taintId).sort().join(','),
    ...(factsOf(cluster.pins.kubernetes).criSocketInAnnotation && {
      'kubeadm.alpha.kubernetes.io/cri-socket': CRI_SOCKET,
    }),
  };
  const spec = { podCIDR: node.podCidr, podCIDRs: [node.podCidr] };
  const { id, needs, inside } = apiResource(node.id('registration'), cluster);

  return {
    id,
    needs: [...needs, node.id('kubelet')],
    inside,
    observe: (step) => kube.get<NodeObject>(path, step),
    diff: createOrMend('register the node', ({ metadata, spec: live }) => {
      const label = Object.keys(labels).find((key) => metadata.labels?.[key] !== labels[key]);
      const taint = taints.find(
        (wanted) =>
          !live.taints?.some((it) => taintId(it) === taintId(wanted) && (it.value ?? '') === (wanted.value ?? '')),
      );
      if (!live.podCIDR) return 'record its pod range, labels and taints';
      if (label) return `set the label ${label}`;
      if (taint) return `set the taint ${taintId(taint)}`;
      const noted = Object.keys(annotations).map((key) => metadata.annotations?.[key]);
      return isDeepStrictEqual(noted, Object.values(annotations))
        ? undefined
        : 'match the labels and taints in the file';
    }),
    reconcile(seen, step) {
      if (!seen) {
        // A running kubelet does not register again after its Node is deleted.
        const metadata = {
          name: node.name,
          labels: { 'kubernetes.io/hostname': node.name, ...labels },
          annotations: { ...annotations, 'volumes.kubernetes.io/controller-managed-attach-detach': 'true' },
        };
        return kube.create('/api/v1/nodes', { metadata, spec: { ...spec, taints } }, step);
      }
      const formerly = (key: string): string[] => seen.metadata.annotations?.[key]?.split(',').filter(Boolean) ?? [];
      const dropped = Object.fromEntries(formerly(OWN_LABELS).map((key) => [key, null]));
      const ours = new Set([...formerly(OWN_TAINTS), ...taints.map(taintId)]);
      const othersTaints = seen.spec.taints?.filter((taint) => !ours.has(taintId(taint))) ?? [];
      // Taints are replaced as a whole, so the version guards against losing one that was just added.
      const { resourceVersion } = seen.metadata;
      const metadata = { resourceVersion, labels: { ...dropped, ...labels }, annotations };
      return kube.merge(path, { metadata, spec: { ...spec, taints: [...othersTaints, ...taints] } }, step);
    },
  };
}
