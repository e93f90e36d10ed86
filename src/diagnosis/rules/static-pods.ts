import { counted } from '../../engine/counted.ts';
import { COMPONENTS, manifestPath, PORTS, RECEIPTS } from '../../host/layout.ts';
import type { StaticPod } from '../collect/questions.ts';
import { hasQuorum } from '../dependencies.ts';
import type { ContainerRun, NodeView } from '../node-view.ts';
import { type Fault, likeliestCause, onEachNode, type Rule, type RuleInput, withLog } from '../rule.ts';
import { portConflictsOn } from './ports.ts';

// Diagnosed from the node's own files and processes, since the API server may be what is down.

/** Until then, a container that is not up is only slow. */
export const STARTING_SECONDS = 120;
/** An API server that finds no etcd lives for 20 s. */
const SHORT_LIFE_SECONDS = 25;

const BINARIES: Partial<Record<StaticPod, string>> = { 'api-proxy': 'haproxy', 'floating-address': 'keepalived' };

const ROOT_CAUSES = ['flag-invalid', 'port-taken'];
/** These do not go away when another part starts. */
const PERMANENT = [...ROOT_CAUSES, 'certificate-missing', 'disk-full'];

interface Container {
  view: NodeView;
  name: StaticPod;
  /** Since the kubelet could have started it. */
  dueFor: number;
  runningFor: number | undefined;
  /** Left out if it is from before the manifest or the kubelet. */
  attempt: ContainerRun | undefined;
}

function containerOn(view: NodeView, name: StaticPod): Container | undefined {
  const written = view.fileAges.get(manifestPath(name));
  if (written === undefined || !view.isSetUp || view.isChanging) return undefined;
  const dueFor = Math.min(written, view.runningFor('kubelet') ?? written);
  const runningFor = view.runningFor(BINARIES[name] ?? name);
  const latest = view.attempt(`log ${name}`);
  const attempt = runningFor !== undefined || (latest && latest.silentFor <= dueFor) ? latest : undefined;
  return { view, name, dueFor, runningFor, attempt };
}

/** Why a running container is not ready, or undefined if it is. */
function unreadiness({ view, name }: Container): string | undefined {
  if (name === 'floating-address') return undefined;
  const port = name === 'api-proxy' ? PORTS.apiProxy : PORTS[name];
  if (!view.listeners.has(port)) return `nothing listens on port ${port}`;
  const { apiServer, etcd } = view.record;
  if (name === 'etcd') return etcd?.fault ?? (etcd?.value?.hasLeader === false ? 'etcd has no leader' : undefined);
  const failing = name === 'kube-apiserver' ? (apiServer?.fault ?? apiServer?.value?.join(', ')) : undefined;
  return failing ? `/readyz fails: ${failing}` : undefined;
}

/** The run that crashed, if the container is down now or is likely to crash again. */
function crashOf(container: Container): ContainerRun | undefined {
  const { view, name, runningFor, attempt, dueFor } = container;
  if (runningFor === undefined) return attempt;
  const earlier = view.attempt(`earlier log ${name}`);
  const isRelapse = earlier && earlier.restarts > 0 && earlier.silentFor < dueFor && runningFor < SHORT_LIFE_SECONDS;
  return isRelapse && unreadiness(container) ? earlier : undefined;
}

const readLogFix = ({ name }: NodeView): string =>
  `correct the error that the container's log shows; the full log is on ${name} under /var/log/pods`;

export const manifestMissing: Rule = {
  code: 'manifest-missing',
  meaning: "A static pod's manifest has been removed",
  layer: 'control-plane',
  find: onEachNode(({ fileAges, isChanging }, { cluster }) =>
    COMPONENTS.filter(
      (each) =>
        cluster.isFounded && !isChanging && fileAges.has(`${RECEIPTS}/${each}`) && !fileAges.has(manifestPath(each)),
    ).map((each) => ({
      kind: each,
      cause: `${each} is not running, because its static pod manifest is missing`,
      evidence: [`there is no ${manifestPath(each)}`],
      fix: 'run `launchway apply` to restore the manifest',
    })),
  ),
};

function crashing(container: Container): Fault | undefined {
  const { view, name, runningFor, attempt } = container;
  const crash = crashOf(container);
  if (!crash || !attempt) return undefined;
  const { restarts } = attempt;
  const failure = `the ${name} container keeps exiting (${counted(restarts, 'restart')})`;
  const conflict = portConflictsOn(view).find(({ kind }) => kind === name);
  const reported = {
    ...withLog(failure, crash.log, readLogFix(view)),
    ...(conflict && {
      cause: `${failure}: port ${conflict.port} is in use by ${conflict.holder}`,
      fix: 'stop that process, or move it to another port',
      reason: 'port-taken',
    }),
  };
  // If no other process has the port, an older instance that is shutting down holds or held it.
  const isHandover = reported.reason === 'port-taken' && !conflict;
  const lasts = runningFor === undefined && !isHandover && PERMANENT.includes(reported.reason ?? '');
  return {
    ...reported,
    lasts,
    crashes: { count: restarts, latest: crash.silentFor },
    isRootCause: ROOT_CAUSES.includes(reported.reason ?? ''),
    isWarning: restarts < 2 && !lasts,
  };
}

function notStarted({ view, name, runningFor, attempt, dueFor }: Container): Fault | undefined {
  if (runningFor !== undefined || attempt) return undefined;
  const { journal } = view.unit('kubelet');
  const own = journal.filter((line) => line.includes(name) && /^E\d{4} /.test(line));
  const fix = "check the manifest and the image named in the kubelet's log above";
  const cause = `the ${name} container has not started`;
  const isExplained = likeliestCause(own) !== undefined;
  const reported = isExplained ? withLog(cause, own, fix) : { cause, evidence: journal.slice(-12), fix };
  return {
    ...reported,
    code: 'container-not-started',
    lasts: isExplained && dueFor > 30,
    isWarning: !isExplained && dueFor < STARTING_SECONDS,
  };
}

function notReady(container: Container, input: RuleInput): Fault | undefined {
  const { view, name, runningFor, attempt } = container;
  const why = runningFor !== undefined && !crashOf(container) && unreadiness(container);
  // Without a quorum no member is ready, and that has a rule of its own.
  if (!why || (name === 'etcd' && !hasQuorum(input) && input.cluster.isFounded)) return undefined;
  const wording = withLog(`the ${name} container has started, but is not ready`, attempt?.log ?? [], readLogFix(view));
  return {
    ...wording,
    code: 'container-not-ready',
    evidence: [why, ...(wording.evidence ?? [])],
    dependsOn: name === 'etcd' ? input.views.map((each) => `peers/${each.name}`) : [],
    isWarning: runningFor < STARTING_SECONDS,
  };
}

/** One rule for each group, so that etcd and its quorum rank before their dependants. */
export function staticPodRule(names: StaticPod[]): Rule {
  return {
    code: 'container-crashing',
    meaning: 'A container keeps exiting (CrashLoopBackOff); the evidence is its log',
    layer: 'control-plane',
    sees: 'failure',
    find: (input) =>
      names.flatMap((name) =>
        input.views.flatMap((view) => {
          const container = containerOn(view, name);
          const fault = container && (crashing(container) ?? notStarted(container) ?? notReady(container, input));
          return fault ? { ...fault, ...view.about(name) } : [];
        }),
      ),
  };
}
