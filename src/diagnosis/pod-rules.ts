import { finding } from '../engine/finding.ts';
import type { Step } from '../engine/step.ts';
import type { Diagnosis } from '../engine/wait.ts';
import { type Host, run } from '../host/host.ts';
import { lastLines } from '../host/process.ts';
import { sh } from '../host/shell.ts';
import type { KubeClient } from '../kube/client.ts';
import { isReady, type KubeEvent, type Pod } from '../kube/objects.ts';
import { lastWords, withoutCriPrefix } from './node-evidence.ts';
import { combine } from './node-rules.ts';

export interface PodEvidence {
  pod: Pod;
  warnings: KubeEvent[];
  log: string[];
}

const MOST_PODS = 3;
const LOOP_RESTARTS = 3;
const IMAGE_FAULTS = ['ErrImageNeverPull', 'ImagePullBackOff', 'InvalidImageName'];

/** Why the pods that are not ready are not. Logs come from the node, as the path through the API may be broken. */
export async function diagnosePods(pods: Pod[], kube: KubeClient, hosts: Host[], step: Step): Promise<Diagnosis> {
  const ailing = pods.filter((pod) => !isReady(pod)).slice(0, MOST_PODS);
  const evidence = await Promise.all(ailing.map((pod) => collectFromPod(pod, kube, hosts, step)));
  return combine(evidence.map(judgePod));
}

async function collectFromPod(pod: Pod, kube: KubeClient, hosts: Host[], step: Step): Promise<PodEvidence> {
  const { namespace, name, uid } = pod.metadata;
  const host = hosts.find((each) => each.name === pod.spec.nodeName);
  const script = lastWords(sh`${`/var/log/pods/${namespace}_${name}_${uid}`}/*`);
  const [warnings, log] = await Promise.all([
    kube.list<KubeEvent>(
      `/api/v1/namespaces/${namespace}/events?fieldSelector=involvedObject.uid%3D${uid},type%3DWarning`,
      step,
    ),
    host ? run(host, { purpose: `read the log of ${name}`, script }, step).catch(() => '') : '',
  ]);
  return { pod, warnings, log: lastLines(log, 12).map(withoutCriPrefix) };
}

export function judgePod({ pod, warnings, log }: PodEvidence): Diagnosis {
  const subject = `${pod.metadata.name} on ${pod.spec.nodeName ?? 'no node'}`;
  const container = pod.status.containerStatuses?.find(({ ready }) => !ready);
  const waiting = container?.state.waiting;
  const events = warnings.slice(-3).map(({ reason, message }) => `${reason}: ${message}`);

  if (waiting && IMAGE_FAULTS.includes(waiting.reason)) {
    const cause = `its image is not on the node and cannot be pulled (${waiting.reason})`;
    const fix = 'correct the image name, or list an archive of it under artifacts.images';
    return {
      findings: [finding({ code: 'image-missing', subject, cause, evidence: events, fix })],
      hopeless: true,
    };
  }
  const exit = container?.lastState?.terminated;
  if (container && exit && !container.state.running) {
    const { name, restartCount } = container;
    const cause = `the ${name} container keeps exiting with code ${exit.exitCode} (${restartCount} restarts)`;
    const evidence = log.length > 0 ? log : [exit.message ?? exit.reason];
    const fix = 'put right what its log reports';
    const findings = [finding({ code: 'container-crashing', subject, cause, evidence, fix })];
    return { findings, hopeless: restartCount >= LOOP_RESTARTS };
  }
  const cause = `the pod is ${podState(pod)}`;
  const fix = 'put right what its events and log report';
  const evidence = [...events, ...log];
  return { findings: [finding({ code: 'pod-not-ready', subject, cause, evidence, fix })], hopeless: false };
}

export function podState({ status }: Pod): string {
  const waiting = status.containerStatuses?.find(({ state }) => state.waiting)?.state.waiting;
  if (waiting) return `waiting (${waiting.reason})`;
  return status.phase === 'Running' ? 'running, but not ready' : status.phase.toLowerCase();
}
