import type { DaemonSet, Deployment } from 'kubernetes-types/apps/v1.d.ts';
import { watch } from '../../diagnosis/watch.ts';
import { counted } from '../../engine/counted.ts';
import { finding, NotYet } from '../../engine/finding.ts';
import type { Step } from '../../engine/step.ts';
import { waitFor } from '../../engine/wait.ts';
import {
  isReady,
  type KubeObject,
  labelOf,
  type Metadata,
  type Pod,
  pathOf,
  SYSTEM_NAMESPACE,
} from '../../kube/objects.ts';
import type { Clients, Topology } from '../cluster.ts';

const ROLLOUT_SECONDS = 600;
const KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'];
/** On a pod's template: the CA that the pod was started to trust. */
const CA_ANNOTATION = 'launchway/authority';

type Workload = Pick<Deployment, 'spec'> & { metadata: Metadata };

/** Waits until every node that stays runs the newest pod of a DaemonSet. */
export function awaitRollout(
  { access, collector, leaving }: Topology & Clients,
  daemonSet: KubeObject,
  step: Step,
): Promise<void> {
  return waitFor(step, {
    subject: daemonSet.metadata.name,
    awaited: `${daemonSet.metadata.name} to be rolled out`,
    seconds: ROLLOUT_SECONDS,
    diagnose: watch(collector, { nodes: 'all', parts: ['traffic'], objects: true }),
    async probe() {
      const live = await access.kube.get<DaemonSet>(pathOf(daemonSet), step);
      if (!live?.status) return;
      const { observedGeneration, desiredNumberScheduled, updatedNumberScheduled = 0, numberReady } = live.status;
      const done =
        observedGeneration === live.metadata?.generation ? Math.min(updatedNumberScheduled, numberReady) : -1;
      const wanted = desiredNumberScheduled - leaving.length;
      if (done < wanted) throw new NotYet(`${Math.max(done, 0)} of ${wanted} nodes are updated`);
    },
  });
}

/** Pods get a token and the API's CA in a volume of this name, and read the CA only when they start. */
function hasApiAccess({ spec }: Pod): boolean {
  return spec.volumes?.some(({ name }) => name.startsWith('kube-api-access-')) ?? false;
}

/** Of the DaemonSet, and of its pods. */
function isKubeProxy({ metadata }: { metadata: Metadata }): boolean {
  return metadata.namespace === SYSTEM_NAMESPACE && metadata.labels?.['k8s-app'] === 'kube-proxy';
}

/** Has the controllers replace, each by its own strategy, the pods that may call the API. Returns those that have none. */
export async function restartApiClients({ access: { kube } }: Clients, ca: string, step: Step): Promise<string[]> {
  const isOld = (pod: Pod): boolean =>
    hasApiAccess(pod) && pod.status.phase === 'Running' && pod.metadata.annotations?.[CA_ANNOTATION] !== ca;
  let [late, unmanaged]: [Pod[], Pod[]] = [[], []];

  async function probe(): Promise<void> {
    const old = (await kube.all<Pod>('/api/v1/pods', step)).filter(isOld);
    const replicaSets = await kube.all<{ metadata: Metadata }>('/apis/apps/v1/replicasets', step);
    const parents = new Map(replicaSets.map(({ metadata }) => [metadata.uid, metadata.ownerReferences?.[0]?.uid]));
    const ownerOf = ({ metadata }: Pod): string | undefined => {
      const uid = metadata.ownerReferences?.[0]?.uid;
      return parents.get(uid) ?? uid;
    };
    const known = new Set<string | undefined>();
    const due: KubeObject[] = [];
    for (const kind of KINDS) {
      for (const { metadata, spec } of await kube.all<Workload>(`/apis/apps/v1/${kind.toLowerCase()}s`, step)) {
        known.add(metadata.uid);
        const isDue = spec?.template.metadata?.annotations?.[CA_ANNOTATION] !== ca;
        if (!isDue || !old.some((pod) => ownerOf(pod) === metadata.uid)) continue;
        due.push({ apiVersion: 'apps/v1', kind, metadata });
      }
    }
    // A workload that is broken already may never finish a rollout, and holds nothing up.
    late = old.filter((pod) => isReady(pod) && known.has(ownerOf(pod)));
    unmanaged = old.filter((pod) => !pod.metadata.deletionTimestamp && !known.has(ownerOf(pod)));
    // kube-proxy goes last: while it restarts, its node goes on sending to pods that have been replaced.
    const othersAreDone = late.every(isKubeProxy);
    const template = { metadata: { annotations: { [CA_ANNOTATION]: ca } } };
    for (const workload of due.filter((each) => othersAreDone || !isKubeProxy(each))) {
      await kube.merge(pathOf(workload), { spec: { template } }, step);
    }
    if (late[0]) throw new NotYet(`${counted(late.length, 'pod')} left, such as ${labelOf(late[0])}`);
  }

  await waitFor(step, {
    subject: 'pods',
    awaited: 'pods to restart with the new CA',
    seconds: ROLLOUT_SECONDS,
    intervalMs: 2000,
    probe,
    diagnose: async () => ({
      isPermanent: false,
      findings: [
        finding({
          code: 'pods-not-restarted',
          subject: 'pods',
          cause: 'some pods have not been replaced by their controllers, and so trust only the old CA',
          evidence: late.slice(0, 10).map(labelOf),
          fix: 'finish their rollouts, or delete the pods; then run `launchway apply`',
        }),
      ],
    }),
  });
  return unmanaged.map(labelOf);
}
