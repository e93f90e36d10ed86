import type { z } from 'zod';
import type { Step } from '../../engine/step.ts';
import { gather, type Host } from '../../host/host.ts';
import { sh } from '../../host/shell.ts';
import type { KubeClient } from '../../kube/client.ts';
import { EVENT_SELECTORS } from '../events.ts';
import type { ApiRecord } from '../evidence.ts';
import * as objects from '../evidence-objects.ts';
import { conditionOf, isWorking, keyOf, type PodRecord, troubledContainer } from '../evidence-objects.ts';
import { isOfHealth } from '../smoke-test/objects.ts';
import { readLogsThroughApi, withLogs } from './pod-logs.ts';
import { LOG_ENDS, tolerant } from './questions.ts';
import { collectStrandedVolumes } from './volumes.ts';
import { collectWebhooks, dryRunPod } from './webhooks.ts';

/** Runs one collector. A failure is recorded as a gap in the evidence, and the others continue. */
export type TryCollect = <T>(name: string, collect: () => Promise<T>) => Promise<T | undefined>;

const MOST_OBJECTS = 2000;

/** With no hosts to read them from, logs come through the API too. */
export async function collectApi(
  kube: KubeClient,
  hosts: Host[],
  tryCollect: TryCollect,
  step: Step,
): Promise<ApiRecord> {
  const list = <Shape extends z.ZodType>(
    path: string,
    shape: Shape,
    isWanted: (object: z.output<Shape>) => boolean = () => true,
  ): Promise<z.output<Shape>[] | undefined> =>
    tryCollect(path, async () => {
      const kept: z.output<Shape>[] = [];
      for await (const page of kube.pages(path, step)) {
        kept.push(...page.map((item) => shape.parse(item)).filter(isWanted));
        if (kept.length >= MOST_OBJECTS) break;
      }
      return kept;
    });

  const [nodes, pods, events, claims, storageClasses, policies, deployments, webhooks] = await Promise.all([
    list('/api/v1/nodes', objects.node),
    list('/api/v1/pods?fieldSelector=status.phase!%3DSucceeded', objects.pod, isNoteworthy),
    Promise.all(EVENT_SELECTORS.map((selector) => list(`/api/v1/events?fieldSelector=${selector}`, objects.event))),
    list('/api/v1/persistentvolumeclaims', objects.claim, ({ status }) => status.phase !== 'Bound'),
    list('/apis/storage.k8s.io/v1/storageclasses', objects.storageClass),
    list('/apis/networking.k8s.io/v1/networkpolicies', objects.networkPolicy, (each) => !isOfHealth(each)),
    list(
      '/apis/apps/v1/deployments',
      objects.deployment,
      (each) => conditionOf(each, 'ReplicaFailure')?.status === 'True',
    ),
    tryCollect('webhooks', () => collectWebhooks(kube, step)),
  ]);
  const [strandedVolumes, admission, ...logs] = await Promise.all([
    tryCollect('volumes', () => collectStrandedVolumes(kube, pods ?? [], step)),
    webhooks?.length ? tryCollect('admission', () => dryRunPod(kube, step)) : undefined,
    hosts.length === 0 ? tryCollect('logs', () => readLogsThroughApi(kube, pods ?? [], step)) : undefined,
    ...hosts.map((host) => tryCollect(`logs on ${host.name}`, () => readLogs(host, withLogs(pods ?? []), step))),
  ]);
  const subjects = new Set([...(pods ?? []), ...(claims ?? [])].map(({ metadata }) => metadata.uid));
  return {
    nodes,
    pods,
    events: events.flatMap((each) => each ?? []).filter(({ involvedObject }) => subjects.has(involvedObject.uid ?? '')),
    claims,
    strandedVolumes,
    storageClasses,
    networkPolicies: policies?.map(keyOf),
    deployments,
    webhooks,
    admission,
    logs: Object.fromEntries(logs.flatMap((each) => Object.entries(each ?? {}))),
  };
}

/** Static pods are diagnosed from their node, since a mirror pod can be stale. */
function isNoteworthy(pod: PodRecord): boolean {
  const isStatic = pod.metadata.ownerReferences.some(({ kind }) => kind === 'Node');
  const isHealthy = isWorking(pod) && !troubledContainer(pod)?.restartCount;
  return !isStatic && !isHealthy && !pod.metadata.deletionTimestamp;
}

/** Reads the log of each pod's last terminated container from the node, as the API path may be what is broken. */
async function readLogs(host: Host, pods: PodRecord[], step: Step): Promise<Record<string, string[]>> {
  const questions = pods.flatMap((pod) => {
    const container = troubledContainer(pod);
    if (!container || pod.spec.nodeName !== host.name) return [];
    const { namespace, name, uid } = pod.metadata;
    const folder = `/var/log/pods/${namespace}_${name}_${uid}/${container.name}`;
    const isRunning = !container.state.waiting && !container.state.terminated;
    const script = sh`log=$(ls -t ${folder}/*.log /dev/null | grep 'log$' | head -n ${isRunning ? 2 : 1} | tail -n 1); ${LOG_ENDS}`;
    return [[keyOf(pod), script] as const];
  });
  return questions.length > 0 ? gather(host, "read pods' logs", tolerant(Object.fromEntries(questions)), step) : {};
}
