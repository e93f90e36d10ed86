import { readLogsThroughApi } from '../../diagnosis/collect/pod-logs.ts';
import { collectStrandedVolumes } from '../../diagnosis/collect/volumes.ts';
import { judge, type RankedFinding } from '../../diagnosis/diagnose.ts';
import { EVENT_SELECTORS } from '../../diagnosis/events.ts';
import { blankEvidence, type Evidence, NO_INTENT } from '../../diagnosis/evidence.ts';
import * as shapes from '../../diagnosis/evidence-objects.ts';
import { isWorking, keyOf, type PodRecord, troubledContainer } from '../../diagnosis/evidence-objects.ts';
import { withLog } from '../../diagnosis/rule.ts';
import { podNotReady } from '../../diagnosis/rules/pods.ts';
import { volumeStranded } from '../../diagnosis/rules/volumes.ts';
import { podRefused, pvcUnbound } from '../../diagnosis/rules/workloads.ts';
import { type Finding, finding } from '../../engine/finding.ts';
import type { Step } from '../../engine/step.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { DynamicClient } from '../../kube/dynamic-client.ts';
import type { KubeObject, NodeObject } from '../../kube/objects.ts';
import { titleOf } from '../manifests.ts';
import { conditionIn, hasCondition } from './readiness.ts';
import { hasFailed, type Workload } from './workloads.ts';

// What is wrong with one release, by the rules of `doctor` and from the API alone.

const UNNAMED = 'untolerated taint(s)';

export interface PodFailures {
  ranked: RankedFinding[];
  pods: PodRecord[];
  /** Jobs and hooks whose pods have failed, and how often. `isOver` means that no retries are left. */
  failedJobs: { finding: Finding; tries: number; isOver: boolean }[];
}

export async function podFailuresOf(
  workloads: Workload[],
  objects: KubeObject[],
  api: DynamicClient,
  step: Step,
): Promise<PodFailures> {
  const pods = workloads.flatMap((each) => each.pods.map((pod) => shapes.pod.parse(pod)));
  const unhealthy = pods.filter(
    (pod) => pod.status.phase !== 'Succeeded' && (!isWorking(pod) || troubledContainer(pod)?.restartCount),
  );
  const evidence = await evidenceOn(await withTaintsNamed(unhealthy, api.kube, step), workloads, objects, api, step);
  return {
    ranked: judge(evidence, undefined, [pvcUnbound, volumeStranded, podNotReady, podRefused]),
    pods,
    failedJobs: workloads.flatMap((each) => failureOf(each, evidence)),
  };
}

async function evidenceOn(
  pods: PodRecord[],
  workloads: Workload[],
  objects: KubeObject[],
  api: DynamicClient,
  step: Step,
): Promise<Evidence> {
  const { kube } = api;
  const mounted = pods.flatMap(({ metadata: { namespace }, spec }) =>
    spec.volumes.flatMap(({ persistentVolumeClaim: claim }) =>
      claim ? { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { namespace, name: claim.claimName } } : [],
    ),
  );
  const live = await api.getAll([...objects.filter(({ kind }) => kind === 'PersistentVolumeClaim'), ...mounted], step);
  const claims = [...new Map(live.map((each) => [keyOf(each), shapes.claim.parse(each)])).values()].filter(
    ({ status }) => status.phase !== 'Bound',
  );
  const namespaces = new Set([...pods, ...claims].map(({ metadata }) => metadata.namespace));
  const [logs, classes, ...events] = await Promise.all([
    readLogsThroughApi(kube, pods, step),
    claims.length > 0 ? kube.list('/apis/storage.k8s.io/v1/storageclasses', step) : [],
    ...[...namespaces].flatMap((name) =>
      EVENT_SELECTORS.map((selector) => kube.list(`/api/v1/namespaces/${name}/events?fieldSelector=${selector}`, step)),
    ),
  ]);
  const refused = workloads.filter((each) => hasCondition(each.live, 'ReplicaFailure'));
  return {
    ...blankEvidence(NO_INTENT),
    api: {
      pods,
      claims,
      strandedVolumes: await collectStrandedVolumes(kube, pods, step),
      logs,
      storageClasses: classes.map((each) => shapes.storageClass.parse(each)),
      events: events.flat().map((each) => shapes.event.parse(each)),
      deployments: refused.map((each) => shapes.deployment.parse(each.live)),
    },
  };
}

function failureOf({ live, pods, unready }: Workload, { api }: Evidence): PodFailures['failedJobs'] {
  const uids = new Set(pods.map(({ metadata }) => metadata.uid));
  const failed = (api?.pods ?? [])
    .filter(({ metadata, status }) => status.phase === 'Failed' && uids.has(metadata.uid))
    .toSorted((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp));
  const [last, isOver] = [failed.at(-1), hasFailed(live)];
  if (!unready || !/^(Job|Pod)$/.test(live.kind) || (!last && !isOver)) return [];

  const container = last && troubledContainer(last);
  const exit = container?.state.terminated;
  const hook = live.metadata.annotations?.['helm.sh/hook'];
  const how = exit
    ? `the ${container.name} container exited with code ${exit.exitCode}`
    : conditionIn(live, 'Failed')?.message;
  const log = (last && api?.logs?.[keyOf(last)]) ?? [];
  const wording = withLog(`the ${hook ? `${hook} hook` : live.kind} failed: ${how ?? last?.status.message}`, log, '');
  const logCommand = `kubectl -n ${live.metadata.namespace} logs ${last?.metadata.name ?? `job/${live.metadata.name}`}`;
  const subject = `${titleOf(live)} in namespace ${live.metadata.namespace}`;
  const fix = `correct the error that the log shows, and apply again to rerun it; for the full log: ${logCommand}`;
  const code = hook ? { code: 'hook-failed' } : { code: 'job-failed' };
  return [{ finding: finding({ ...wording, ...code, subject, fix }), tries: failed.length, isOver }];
}

/**
 * Newer schedulers do not say which taints keep a pod off. A control plane's would then pass for one that is
 * about to be removed, and hide a permanent fault. This names the nodes' taints as older schedulers did.
 */
async function withTaintsNamed(pods: PodRecord[], kube: KubeClient, step: Step): Promise<PodRecord[]> {
  if (!pods.some(({ status }) => status.conditions.some(({ message }) => message?.includes(UNNAMED)))) return pods;
  const taints = (await kube.list<NodeObject>('/api/v1/nodes', step))
    .flatMap(({ spec }) => spec.taints ?? [])
    .filter(({ effect }) => effect !== 'PreferNoSchedule')
    .map(({ key, value = '' }) => `{${key}: ${value}}`);
  if (taints.length === 0) return pods;
  const named = `untolerated taint ${[...new Set(taints)].join(' or ')}`;
  const withNames = (message?: string): string | undefined => message?.replace(UNNAMED, () => named);
  return pods.map((pod) => {
    const conditions = pod.status.conditions.map((each) => ({ ...each, message: withNames(each.message) }));
    return { ...pod, status: { ...pod.status, conditions } };
  });
}
