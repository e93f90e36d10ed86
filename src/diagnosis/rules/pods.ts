import { counted } from '../../engine/counted.ts';
import { presentWarnings, warningsOf } from '../events.ts';
import {
  type ContainerRecord,
  conditionOf,
  isWorking,
  keyOf,
  type PodRecord,
  troubledContainer,
} from '../evidence-objects.ts';
import { withoutCriPrefix } from '../node-view.ts';
import {
  candidateLines,
  type Fault,
  likeliestCause,
  type Rule,
  type RuleInput,
  secondsSince,
  withLog,
} from '../rule.ts';
import { STARTING_SECONDS } from './static-pods.ts';

const IMAGE_FAULTS = ['ErrImagePull', 'ImagePullBackOff', 'ErrImageNeverPull', 'InvalidImageName'];
/** The exit code after SIGKILL. */
const KILLED = 137;
const LOOP_RESTARTS = 3;
const RECENT_SECONDS = 600;
/** The kubelet's longest pause before a restart is five minutes. */
const LOOPING_SECONDS = 60;
/** A pull reports no progress, and a large image on a slow connection takes long. */
const PULLING_SECONDS = 1800;
/** Transient reasons for which a new or busy kubelet fails to create a container. */
const OF_BUSY_NODES =
  /have not yet been read|failed to sync \w+ cache|deadline exceeded|failed to reserve container name/;

interface PodFacts {
  pod: PodRecord;
  container: ContainerRecord | undefined;
  isReady: boolean;
  age: number;
  log: string[];
  input: RuleInput;
}

/** The fault is then the nodes', not the pod's. */
export function awaitsReadyNodes(pod: PodRecord): boolean {
  return conditionOf(pod, 'PodScheduled')?.message?.includes('node.kubernetes.io/not-ready') ?? false;
}

function unschedulable({ pod, age, input }: PodFacts): Fault | undefined {
  const { status, message = '' } = conditionOf(pod, 'PodScheduled') ?? {};
  if (status !== 'False') return undefined;
  const claims = pod.spec.volumes.flatMap(({ persistentVolumeClaim: claim }) =>
    claim ? `claim/${pod.metadata.namespace}/${claim.claimName}` : [],
  );
  const awaitsNodes = /no nodes available|not-ready|unreachable|topology spread/.test(message);
  const awaitsOthers = /unbound immediate|untolerated taint\(s\)|anti-affinity|pod affinity|free ports/.test(message);
  const isOfClaim = /persistentvolumeclaim/i.test(message);
  const known = likeliestCause([message]);
  const reasons = message
    .replace(/^\d+\/\d+ nodes are available: /, '')
    .replace(/\.? (no new claims|preemption).*/, '');
  return {
    code: isOfClaim ? 'claim-unbound' : 'pod-unschedulable',
    reason: 'pod-unschedulable',
    cause: `the pod cannot be scheduled: ${reasons}`,
    evidence: [message],
    fix: awaitsReadyNodes(pod)
      ? 'run `launchway doctor` to see why the nodes are not Ready'
      : (known?.fix ?? "lower the pod's requests, or add a node that meets them"),
    dependsOn: [...claims, ...(awaitsNodes ? input.cluster.nodes.map(({ name }) => `node/${name}`) : [])],
    // A new node is tainted until it is Ready, and provisioning a volume or terminating an old pod takes a while.
    isWarning: (awaitsNodes || (awaitsOthers && !message.includes('Insufficient'))) && age < STARTING_SECONDS,
  };
}

/** No retry can fix this, so it is reported at the first failed pull or start. */
function wrongArchitecture({ pod, container, log }: PodFacts): Fault | undefined {
  const { state, lastState, image } = container ?? {};
  if (!state?.waiting && !state?.terminated) return undefined;
  const exit = state.terminated ?? lastState?.terminated;
  // A longer log means that the program did start.
  const known = likeliestCause(
    [state.waiting?.message, exit?.message, log.length === 1 ? log[0] : ''].map((line) => line ?? ''),
  );
  // A CPU that is too old for the image has the same code, and other advice.
  if (known?.code !== 'architecture-mismatch' || known.line.includes('x86-64-v')) return undefined;
  const [code, cause] = exit
    ? ['container-crashing', `the node cannot execute image ${image}, which is probably for another architecture`]
    : [known.code, `image ${image} has no build for the node's architecture`];
  return {
    code,
    reason: known.code,
    cause,
    evidence: [known.line],
    fix: 'use a multi-architecture image, or a nodeSelector on kubernetes.io/arch; for a catalogue component, run `launchway lock update NAME` to get its current image',
    lasts: true,
    isRootCause: true,
    isWarning: pod.status.phase === 'Failed',
  };
}

function imageFault({ pod, container, age, input }: PodFacts): Fault | undefined {
  const { reason = '', message = '' } = container?.state.waiting ?? {};
  if (!IMAGE_FAULTS.includes(reason)) return undefined;
  // The container's state says that the fault is present, and only an event, however old, says why.
  const events = warningsOf(input, pod.metadata.uid).map(({ line }) => line);
  const messages = [
    ...events.filter((line) => /Failed to pull|InspectFailed|ErrImageNeverPull/.test(line)).slice(-1),
    message,
  ];
  const known = likeliestCause(messages);
  const isAbsent = known ? known.code === 'image-missing' : !/^(ErrImagePull|ImagePullBackOff)$/.test(reason);
  const code = isAbsent ? 'image-missing' : known?.code;
  return {
    code: code ?? 'image-missing',
    reason: code,
    cause: `image ${container?.image} cannot be pulled: ${known?.cause ?? reason}`,
    evidence: [...candidateLines(known ?? {}), known?.line ?? messages[0] ?? reason],
    fix: isAbsent
      ? 'correct the image name, or list an archive of the image under artifacts.images'
      : (known?.fix ?? 'fix the pull error above, or list an archive of the image under artifacts.images'),
    lasts: reason !== 'ErrImagePull',
    isRootCause: code?.startsWith('registry-'),
    isWarning: pod.status.phase === 'Failed' || (!code && age < STARTING_SECONDS),
  };
}

function crash({ pod, container, isReady, log, input }: PodFacts): Fault | undefined {
  const { state, lastState, name, restartCount: count = 0 } = container ?? {};
  const exit = state?.terminated ?? lastState?.terminated;
  // After a reboot, containers have terminated with the reason Unknown.
  if (!exit || exit.reason === 'Unknown' || (exit.exitCode === 0 && count === 0)) return undefined;
  const latest = secondsSince(input, exit.finishedAt);
  const isDown = Boolean(state?.waiting ?? state?.terminated);
  const isLooping = isDown || (count >= LOOP_RESTARTS && latest < LOOPING_SECONDS);
  if (!isLooping && latest > RECENT_SECONDS) return undefined;
  const isOver = pod.status.phase === 'Failed';

  const limit = pod.spec.containers.find((each) => each.name === name)?.resources.limits?.memory;
  const isConfirmed = exit.reason === 'OOMKilled';
  // containerd can miss the kernel's OOM event. Otherwise it is mostly a failed probe that has a container killed.
  const failedProbe = warningsOf(input, pod.metadata.uid).some(({ line }) => /(Liveness|Startup) probe/.test(line));
  if (isConfirmed || (exit.exitCode === KILLED && limit && isLooping && !failedProbe)) {
    return {
      code: 'out-of-memory',
      reason: 'out-of-memory',
      cause: `the ${name} container was killed${isConfirmed ? '' : ', probably'} for using ${limit ? `more memory than its limit of ${limit}` : 'memory that the node did not have'} (${counted(count, 'restart')})`,
      evidence: [`terminated: ${exit.reason}, exit code ${exit.exitCode}`, ...log.slice(-3)],
      fix: limit
        ? "raise resources.limits.memory, or reduce the container's memory use"
        : 'set resources.requests.memory, or give the node more memory',
      crashes: { count, latest },
      isRootCause: isConfirmed && limit !== undefined,
      isWarning: !isLooping || isOver,
    };
  }
  const lines =
    log.length > 0
      ? log
      : [exit.message ?? (exit.reason ? `termination reason: ${exit.reason}` : 'the container printed nothing')];
  const readLogFix = `correct the error that the container's log shows: kubectl -n ${pod.metadata.namespace} logs --previous ${pod.metadata.name}`;
  if (!isLooping) {
    const cause = `the ${name} container recently exited with code ${exit.exitCode} (${counted(count, 'restart')})`;
    return isReady && count >= 2
      ? { code: 'pod-restarting', cause, evidence: lines.slice(-3), fix: readLogFix, isWarning: true }
      : undefined;
  }
  const failure = `the ${name} container ${count === 0 ? 'exited' : 'keeps exiting'} with code ${exit.exitCode} (${counted(count, 'restart')})`;
  const wording = withLog(failure, lines, readLogFix);
  const lasts = ['dns-loop', 'flag-invalid'].includes(wording.reason ?? '');
  return {
    code: 'container-crashing',
    ...wording,
    // A signature's fix is written for system components, not for workloads.
    ...(pod.metadata.namespace !== 'kube-system' && { fix: readLogFix }),
    lasts,
    isRootCause: lasts,
    crashes: { count, latest },
    isWarning: isOver || (count < 2 && !lasts),
  };
}

function notReady({ pod, container, isReady, age, log, input }: PodFacts): Fault | undefined {
  if (isReady) return undefined;
  const events = presentWarnings(input, pod);
  const { reason, message } = container?.state.waiting ?? pod.status;
  const state = reason
    ? `waiting (${reason})`
    : pod.status.phase === 'Running'
      ? 'running, but not ready'
      : pod.status.phase.toLowerCase();
  const messages = [...events.slice(-3).map(({ line }) => line), ...(message ? [message] : []), ...log.slice(-8)];
  const fix = `read the pod's events: kubectl -n ${pod.metadata.namespace} describe pod ${pod.metadata.name}`;
  const wording = withLog(`the pod is ${state}`, messages, fix);
  const isQuiet = pod.status.phase === 'Pending' && events.length === 0 && !message;
  const isPulling = pod.spec.nodeName && isQuiet && (!container || container.state.waiting) && age < PULLING_SECONDS;
  const since = Math.min(age, secondsSince(input, conditionOf(pod, 'Ready')?.lastTransitionTime));
  const isMisconfigured = reason?.startsWith('CreateContainer') && !OF_BUSY_NODES.test(message ?? '');
  return {
    ...wording,
    dependsOn: pod.spec.nodeName ? [] : ['controllers'],
    reportedAt: message || log.length > 0 ? undefined : events.at(-1)?.at,
    isWarning: Boolean(isPulling) || pod.status.phase === 'Failed' || (since < STARTING_SECONDS && !isMisconfigured),
  };
}

/** Only the first check that matches a pod is reported. */
export const podNotReady: Rule = {
  code: 'pod-not-ready',
  meaning: 'A pod does not become ready; the evidence is its events and log',
  layer: 'workload',
  sees: 'failure',
  find: (input) =>
    (input.api?.pods ?? [])
      .filter((pod) => conditionOf(pod, 'PodScheduled')?.reason !== 'SchedulingGated')
      .toSorted(
        (a, b) => Number(b.metadata.namespace === 'kube-system') - Number(a.metadata.namespace === 'kube-system'),
      )
      .flatMap((pod) => {
        const { namespace, name, creationTimestamp } = pod.metadata;
        const { nodeName } = pod.spec;
        const facts: PodFacts = {
          pod,
          container: troubledContainer(pod),
          isReady: isWorking(pod),
          age: secondsSince(input, creationTimestamp),
          log: (input.api?.logs?.[keyOf(pod)] ?? []).map(withoutCriPrefix),
          input,
        };
        const fault =
          unschedulable(facts) ?? wrongArchitecture(facts) ?? imageFault(facts) ?? crash(facts) ?? notReady(facts);
        if (!fault) return [];
        const subject = `${namespace === 'kube-system' ? '' : `${namespace}/`}${name}${nodeName ? ` on ${nodeName}` : ''}`;
        // A pod with a known cause of its own is not explained by its node's network.
        const under = nodeName ? [`${fault.reason ? 'kubelet' : 'node'}/${nodeName}`] : [];
        return { ...fault, part: `pod/${keyOf(pod)}`, subject, dependsOn: [...(fault.dependsOn ?? []), ...under] };
      }),
};
