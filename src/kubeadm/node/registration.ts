import { factsOf } from '../../config/versions.ts';
import { watch } from '../../diagnosis/watch.ts';
import { createOrRepair } from '../../engine/drift.ts';
import { NotYet } from '../../engine/finding.ts';
import type { Resource } from '../../engine/resource.ts';
import type { Step } from '../../engine/step.ts';
import { waitFor } from '../../engine/wait.ts';
import { API_PROXY, CRI_SOCKET } from '../../host/layout.ts';
import { sh } from '../../host/shell.ts';
import { type NodeObject, nodePath } from '../../kube/objects.ts';
import { isIn } from '../../state/lifecycle.ts';
import { apiResource, type Clients, type Cluster } from '../cluster.ts';
import { signalPods } from '../control-plane/while-stopped.ts';
import { OWN_LABELS, STALE_NODES_ID } from '../lifecycle/stale-nodes.ts';
import { DROP_HALF_PAIR } from './kubelet.ts';
import type { Node } from './node.ts';

// What the file last asked for is noted on the Node, to tell it from what users and controllers add.
const OWN_TAINTS = 'launchway/taints';

const REGISTRATION_SECONDS = 180;

type Taints = NonNullable<NodeObject['spec']['taints']>;

const taintId = ({ key, effect }: Taints[number]): string => `${key}:${effect}`;

/** The Node object, with its pod CIDR and the labels and taints of the file. */
export function registration(cluster: Cluster, node: Node): Resource<NodeObject> {
  const { kube } = cluster.access;
  const { labels, taints } = node.spec;
  const path = nodePath(node.name);
  const annotations: Record<string, string> = {
    [OWN_LABELS]: Object.keys(labels).sort().join(','),
    [OWN_TAINTS]: taints.map(taintId).sort().join(','),
    ...(factsOf(cluster.pins.kubernetes).criSocketInAnnotation && {
      'kubeadm.alpha.kubernetes.io/cri-socket': CRI_SOCKET,
    }),
  };
  const cleanUp = isIn(cluster.stateHandle.state, 'running') ? [STALE_NODES_ID] : [];

  return {
    ...apiResource(node.id('registration'), cluster, node.id('kubelet'), ...cleanUp),
    observe: (step) => kube.get<NodeObject>(path, step),
    diff: createOrRepair('register the node', ({ metadata, spec: live }) => {
      const label = Object.keys(labels).find((key) => metadata.labels?.[key] !== labels[key]);
      const taint = taints.find(
        (wanted) =>
          !live.taints?.some((it) => taintId(it) === taintId(wanted) && (it.value ?? '') === (wanted.value ?? '')),
      );
      if (node.podCidr && !live.podCIDR) return "set the node's pod CIDR, labels and taints";
      if (label) return `set the label ${label}`;
      if (taint) return `set the taint ${taintId(taint)}`;
      const isNoted = Object.entries(annotations).every(([key, value]) => metadata.annotations?.[key] === value);
      return isNoted ? undefined : 'match the labels and taints in the file';
    }),
    async reconcile(found, step) {
      const seen = found ?? (await register(cluster, node, step));
      const formerly = (key: string): string[] => seen.metadata.annotations?.[key]?.split(',').filter(Boolean) ?? [];
      const dropped = Object.fromEntries(formerly(OWN_LABELS).map((key) => [key, null]));
      const ours = new Set([...formerly(OWN_TAINTS), ...taints.map(taintId)]);
      const othersTaints = seen.spec.taints?.filter((taint) => !ours.has(taintId(taint))) ?? [];
      // Taints are replaced as a whole, so the version guards against losing one that was just added.
      const { resourceVersion } = seen.metadata;
      const spec = node.podCidr && !seen.spec.podCIDR ? { podCIDR: node.podCidr, podCIDRs: [node.podCidr] } : {};
      const metadata = { resourceVersion, labels: { ...dropped, ...labels }, annotations };
      return kube.merge(path, { metadata, spec: { ...spec, taints: [...othersTaints, ...taints] } }, step);
    },
  };
}

/**
 * Only the kubelet may make its Node: one without its capacity admits no pod, not even a static one.
 * It is restarted, as it does not register twice, and has backed off if it started before the API.
 */
async function register({ access, collector }: Clients, node: Node, step: Step): Promise<NodeObject> {
  // A reload has HAProxy try the API at once, and not only after its next health check.
  const reload = sh`(${signalPods(node, [API_PROXY], 'SIGUSR2')}) || :`;
  const script = sh`trap 'systemctl start kubelet' EXIT; systemctl stop kubelet; ${DROP_HALF_PAIR}; ${reload}`;
  await node.changeOwn({ purpose: 'restart the kubelet', script }, step);
  return waitFor(step, {
    subject: node.name,
    awaited: 'the kubelet to register the node',
    seconds: REGISTRATION_SECONDS,
    intervalMs: 100,
    diagnose: watch(collector, { nodes: [node.name], parts: [node.id('node')], objects: true }),
    async probe() {
      const object = await access.kube.get<NodeObject>(nodePath(node.name), step);
      if (!object) throw new NotYet('the Node object does not exist yet');
      return object;
    },
  });
}
