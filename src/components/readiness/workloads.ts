import type { ValidatingWebhook } from 'kubernetes-types/admissionregistration/v1.d.ts';
import type { EndpointSlice } from 'kubernetes-types/discovery/v1.d.ts';
import { valueAt } from '../../config/yaml/yaml-source.ts';
import type { Step } from '../../engine/step.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { DynamicClient } from '../../kube/dynamic-client.ts';
import {
  type ContainerStatus,
  isReady,
  type KubeObject,
  type NodeObject,
  type Pod,
  readiness,
} from '../../kube/objects.ts';
import { withLabels } from '../manifests.ts';
import { hasCondition, isAwaited, notReadyReason } from './readiness.ts';

const REVISION = 'deployment.kubernetes.io/revision';

/** An object that takes time to be ready, as it is now. */
export interface Workload {
  live: KubeObject;
  /** The pods of its current revision. */
  pods: Pod[];
  unready?: string;
}

export async function workloadsOf(objects: KubeObject[], api: DynamicClient, step: Step): Promise<Workload[]> {
  const all = await api.getAll(objects.filter(isAwaited), step);
  return Promise.all(
    all.map(async (live) => {
      const pods = await podsOf(live, api.kube, step);
      // A node that is down must not hold up a DaemonSet on the others.
      const lost = live.kind === 'DaemonSet' && notReadyReason(live) ? await lostNodes(api.kube, step) : [];
      const reachable = pods.filter(({ spec }) => !lost.includes(spec.nodeName ?? ''));
      const present = reachable.filter(({ metadata }) => !metadata.deletionTimestamp);
      return { live, pods: present, unready: notReadyReason(live, pods.length - reachable.length) };
    }),
  );
}

async function lostNodes(kube: KubeClient, step: Step): Promise<string[]> {
  const nodes = await kube.list<NodeObject>('/api/v1/nodes', step);
  return nodes
    .filter((node) => (readiness(node)?.status ?? 'Unknown') === 'Unknown')
    .map(({ metadata }) => metadata.name);
}

async function podsOf(live: KubeObject, kube: KubeClient, step: Step): Promise<Pod[]> {
  if (live.kind === 'Pod') return [live as KubeObject & Pod];
  const { namespace, annotations: { [REVISION]: revision } = {} } = live.metadata;
  if (!namespace) return [];
  const labels = valueAt(live, ['spec', 'selector', 'matchLabels']) ?? {};
  const selected = <T>(root: string, plural: string): Promise<T[]> =>
    kube.list<T>(withLabels(`${root}/namespaces/${namespace}/${plural}`, labels), step);
  const sets = live.kind === 'Deployment' ? await selected<KubeObject>('/apis/apps/v1', 'replicasets') : [];
  const current = ownedBy([live], sets).filter(({ metadata }) => metadata.annotations?.[REVISION] === revision);
  return ownedBy([live, ...current], await selected<Pod>('/api/v1', 'pods'));
}

export function ownedBy<T extends Pick<KubeObject, 'metadata'>>(owners: KubeObject[], all: T[]): T[] {
  const uids = new Set(owners.map(({ metadata }) => metadata.uid));
  return all.filter(({ metadata }) => metadata.ownerReferences?.some(({ uid }) => uids.has(uid)));
}

export function containersOf({ status }: Pod): ContainerStatus[] {
  return [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
}

export function hasFailed(live: KubeObject): boolean {
  return live.kind === 'Job'
    ? hasCondition(live, 'Failed')
    : live.kind === 'Pod' && valueAt(live, ['status', 'phase']) === 'Failed';
}

/** Pods in CrashLoopBackOff or ImagePullBackOff, which may not retry for five minutes, and outdated pods. */
export function stalledPods({ live, pods, unready }: Workload): Pod[] {
  const isStalled = ({ state, restartCount }: ContainerStatus): boolean =>
    /BackOff$|^ErrImage/.test(state.waiting?.reason ?? '') || (Boolean(state.terminated?.exitCode) && restartCount > 1);
  // A StatefulSet does not replace a pod that is not Ready.
  const latest = live.kind === 'StatefulSet' ? valueAt(live, ['status', 'updateRevision']) : undefined;
  const isOutdated = (pod: Pod): boolean =>
    latest !== undefined && !isReady(pod) && pod.metadata.labels?.['controller-revision-hash'] !== latest;
  return unready && live.kind !== 'Pod'
    ? pods.filter((pod) => isOutdated(pod) || containersOf(pod).some(isStalled))
    : [];
}

/** The release's own webhook Services that have no ready endpoints yet. */
export async function unservedWebhooks(objects: KubeObject[], kube: KubeClient, step: Step): Promise<string[]> {
  const services = objects
    .filter(({ kind }) => /^(Mutating|Validating)WebhookConfiguration$/.test(kind))
    .flatMap((each) => (each.webhooks ?? []) as ValidatingWebhook[])
    .flatMap(({ clientConfig }) => clientConfig.service ?? [])
    .filter(({ name }) => objects.some(({ kind, metadata }) => kind === 'Service' && metadata.name === name));
  const unserved = await Promise.all(
    services.map(async ({ namespace, name }) => {
      const path = `/apis/discovery.k8s.io/v1/namespaces/${namespace}/endpointslices`;
      const slices = await kube.list<Partial<EndpointSlice>>(
        withLabels(path, { 'kubernetes.io/service-name': name }),
        step,
      );
      const isServed = slices.some(({ endpoints }) => endpoints?.some(({ conditions }) => conditions?.ready !== false));
      return isServed ? [] : `webhook Service ${name} has no ready endpoints`;
    }),
  );
  return unserved.flat();
}
