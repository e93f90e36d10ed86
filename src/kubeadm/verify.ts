import { ADD_ONS } from '../config/add-ons.ts';
import { CAUSE_UNKNOWN } from '../diagnosis/diagnose.ts';
import { APPLY_NAME } from '../diagnosis/smoke-test/objects.ts';
import { watch } from '../diagnosis/watch.ts';
import { retry } from '../engine/execute.ts';
import { type Finding, finding, NotYet } from '../engine/finding.ts';
import { succeeds } from '../engine/lenient.ts';
import { kindOf } from '../engine/resource.ts';
import type { Step } from '../engine/step.ts';
import { waitFor } from '../engine/wait.ts';
import {
  isReady,
  type NodeObject,
  type Pod,
  podState,
  readiness,
  SYSTEM_NAMESPACE,
  systemPods,
} from '../kube/objects.ts';
import {
  type Clients,
  type Cluster,
  namesOf,
  type Recorded,
  ROLLING_REPLACEMENT_ID,
  type Topology,
  withPooledNodes,
} from './cluster.ts';
import { DNS_SELECTOR } from './network/coredns.ts';
import { refillEndpointChains, refillingChains } from './network/kube-proxy-chains.ts';
import type { Node } from './node/node.ts';
import { clearSmokeTest, SMOKE_TEST_SELECTOR, startSmokeTest, type Testable } from './smoke-test.ts';

const START_SECONDS = 300;
const TRAFFIC_SECONDS = 45;
/** After the API was away, kube-proxy and CoreDNS pause up to 60 s before they watch again, and once more before they list. */
const RELISTING_SECONDS = 120;
const POLL_MS = 100;
const MAX_NODES_DIAGNOSED = 3;

/** The cluster without its failed workers, or undefined if anything other than a worker is unfinished. */
export function withoutFailedWorkers(cluster: Cluster, unfinished: string[]): Cluster | undefined {
  const owns = (node: Node, id: string): boolean => id === node.machine.resourceId || id === node.id(kindOf(id));
  const failed = cluster.nodes.filter((node) => node.spec.role === 'worker' && unfinished.some((id) => owns(node, id)));
  const isOfWorkers = (id: string): boolean =>
    cluster.pools.ids.includes(id) || id === ROLLING_REPLACEMENT_ID || failed.some((node) => owns(node, id));
  if (!unfinished.every(isOfWorkers)) return undefined;
  return { ...cluster, nodes: cluster.nodes.filter((node) => !failed.includes(node)) };
}

/** Waits until each node is Ready and passes the smoke test, and returns the number of nodes. */
export async function verifyCluster(
  named: Testable & Pick<Recorded, 'stateHandle'>,
  mayHaveRestarted: boolean,
  step: Step,
): Promise<number> {
  const onceApiResponds = <T>(probe: () => Promise<T>): Promise<T> =>
    waitFor(step, {
      subject: step.id,
      awaited: 'the API server',
      seconds: START_SECONDS,
      probe,
      diagnose: watch(named.collector, { parts: ['api', 'admission'], objects: true }),
    });

  const cluster = { ...named, nodes: await onceApiResponds(() => withPooledNodes(named, step)) };
  await onceApiResponds(() => retryAddOns(cluster, step));
  // kube-proxy may have restarted since `endpoint-chains` looked.
  if (mayHaveRestarted) await refillEndpointChains(cluster.nodes, step);
  await onceApiResponds(() => startSmokeTest(cluster, step));
  await awaitNodes(cluster, step);
  const atLeast = cluster.nodes.length;
  await awaitPods(cluster, { awaited: 'kube-proxy', selector: 'k8s-app=kube-proxy', atLeast }, step);
  await awaitPods(cluster, { awaited: 'CoreDNS', selector: DNS_SELECTOR, atLeast: 1 }, step);
  for (const name of named.stateHandle.state.addOns ?? []) {
    const replicas = name === 'kube-network-policies' ? atLeast : 1;
    await awaitPods(cluster, { awaited: name, selector: `k8s-app=${name}`, atLeast: replicas }, step);
  }
  const test = { selector: SMOKE_TEST_SELECTOR, atLeast };
  const isRunning = ({ status }: Pod): boolean => status.phase === 'Running';
  await awaitPods(cluster, { ...test, awaited: 'smoke test pods', isDone: isRunning }, step);
  const seconds = TRAFFIC_SECONDS + (await onceApiResponds(() => relistingSecondsLeft(cluster, step)));
  await awaitPods(cluster, { ...test, awaited: 'pods to reach a Service', seconds, reword: asUnreachable }, step);
  // The first status may have come from the old kubelet. A restarted one runs pods while it still reports NotReady.
  await awaitNodes(cluster, step);
  await onceApiResponds(() => clearSmokeTest(cluster, step));
  return cluster.nodes.length;
}

/** After the only API server restarts, any node's kube-proxy may keep routing to an evicted pod. Returns whether it tested them. */
export async function awaitRelisting(cluster: Testable, step: Step): Promise<boolean> {
  if (cluster.controlPlanes.length > 1) return false;
  const seconds = await retry(step, () => relistingSecondsLeft(cluster, step));
  if (seconds > 0) await awaitWatches(cluster, step, seconds);
  return seconds > 0;
}

/** A new Service that works from these nodes shows that they watch the API. If it does not, the final smoke test reports that. */
export async function awaitWatches(cluster: Testable, step: Step, seconds = RELISTING_SECONDS): Promise<void> {
  await retry(step, () => startSmokeTest(cluster, step));
  const awaited = 'kube-proxy and CoreDNS to reconnect to the API server';
  const test = { selector: SMOKE_TEST_SELECTOR, atLeast: cluster.nodes.length, awaited, seconds };
  await succeeds(awaitPods(cluster, test, step));
  await retry(step, () => clearSmokeTest(cluster, step));
}

/** Zero unless an API server started recently, after a kube-proxy that was watching its predecessor. */
async function relistingSecondsLeft({ access: { kube } }: Clients, step: Step): Promise<number> {
  const startsOf = async (selector: string): Promise<number[]> =>
    (await kube.list<Pod>(systemPods(selector), step)).flatMap(({ status }) => {
      const startedAt = status.containerStatuses?.[0]?.state.running?.startedAt;
      return startedAt ? Date.parse(startedAt) : [];
    });
  const [servers, proxies] = await Promise.all([startsOf('component=kube-apiserver'), startsOf('k8s-app=kube-proxy')]);
  const latest = Math.max(...servers);
  const left = RELISTING_SECONDS - (Date.now() - latest) / 1000;
  return proxies.some((start) => start < latest) ? Math.min(Math.max(left, 0), RELISTING_SECONDS) : 0;
}

/** For `network.plugin: none`: a warning if no CNI plugin is installed yet, so that the smoke test cannot run. */
export function missingCniWarning({ nodes, access }: Topology & Clients, step: Step): Promise<Finding[]> {
  return waitFor(step, {
    subject: 'nodes',
    awaited: 'nodes to report their status',
    seconds: START_SECONDS,
    async probe() {
      const objects = await access.kube.list<NodeObject>('/api/v1/nodes', step);
      const conditions = objects.flatMap((each) => readiness(each) ?? []);
      if (conditions.some(({ status }) => status === 'True')) return [];
      const awaiting = conditions.filter(({ message }) => message?.includes('NetworkPluginNotReady'));
      if (awaiting.length < nodes.length) throw new NotYet(`${awaiting.length} of ${nodes.length} nodes have reported`);
      const cause = 'the network plugin is `none`, so the nodes are not Ready yet and the smoke test was skipped';
      const fix = 'install a CNI plugin, then run `launchway apply` again';
      return [finding({ code: 'cni-missing', subject: 'network.plugin', cause, fix }, 'warning')];
    },
  });
}

/** Deletes add-on pods in back-off: their fault may be fixed, and the kubelet could wait five minutes to retry. */
async function retryAddOns({ access: { kube } }: Clients, step: Step): Promise<void> {
  for (const pod of await kube.list<Pod>(systemPods(`k8s-app in (kube-proxy,kube-dns,${ADD_ONS.join()})`), step)) {
    const isBackedOff = pod.status.containerStatuses?.some(
      ({ state, restartCount }) => state.waiting?.reason.endsWith('BackOff') || (state.terminated && restartCount > 1),
    );
    if (isBackedOff) await kube.delete(`/api/v1/namespaces/${SYSTEM_NAMESPACE}/pods/${pod.metadata.name}`, step);
  }
}

/** A running smoke test pod is unready only because its requests fail. */
function asUnreachable(notReady: Finding): Finding {
  if (notReady.code !== 'pod-not-ready' || !notReady.subject.startsWith(APPLY_NAME)) return notReady;
  return {
    ...notReady,
    evidence: notReady.evidence.filter((line) => line !== CAUSE_UNKNOWN),
    code: 'service-unreachable',
    cause: "the smoke test pod cannot reach the API's Service, or a pod on another node by Service name",
    fix: "check that no firewall drops the pod CIDR between nodes, and read kube-proxy's log on that node",
  };
}

function awaitNodes({ nodes, access, collector }: Topology & Clients, step: Step): Promise<void> {
  let pending = nodes;
  return waitFor(step, {
    subject: 'nodes',
    awaited: 'nodes to be Ready',
    seconds: START_SECONDS,
    async probe() {
      const live = await access.kube.list<NodeObject>('/api/v1/nodes', step);
      const conditions = new Map(live.map((object) => [object.metadata.name, readiness(object)]));
      pending = nodes.filter(({ name }) => conditions.get(name)?.status !== 'True');
      const [first] = pending;
      if (!first) return;
      const more = pending.length > 1 ? ` (and ${pending.length - 1} more)` : '';
      const reason = conditions.get(first.name)?.message ?? 'the kubelet has not reported a status';
      throw new NotYet(`${first.name}${more}: ${reason}`);
    },
    diagnose: watch(collector, () => {
      const names = namesOf(pending.slice(0, MAX_NODES_DIAGNOSED));
      return { nodes: names, parts: names.map((name) => `node/${name}`), objects: true };
    }),
  });
}

interface PodWait {
  awaited: string;
  selector: string;
  atLeast: number;
  seconds?: number;
  isDone?: (pod: Pod) => boolean;
  reword?: (found: Finding) => Finding;
}

function awaitPods({ nodes, access, collector }: Topology & Clients, wait: PodWait, step: Step): Promise<void> {
  const { awaited, selector, atLeast, seconds = START_SECONDS, isDone = isReady, reword = (same) => same } = wait;
  const names = new Set(namesOf(nodes));
  let late: Pod[] = [];
  const diagnose = watch(collector, () => {
    const some = late.slice(0, MAX_NODES_DIAGNOSED);
    const parts = some.map(({ metadata }) => `pod/${SYSTEM_NAMESPACE}/${metadata.name}`);
    // Traffic crosses every node.
    if (wait.reword) return { nodes: 'all', parts: [...parts, 'traffic'], objects: true };
    const hosts = some.flatMap(({ spec }) => spec.nodeName ?? []);
    const ofHosts = hosts.map((name) => `node/${name}`);
    return { nodes: hosts, parts: [...parts, ...ofHosts, 'admission', 'controllers'], objects: true };
  });
  return waitFor(step, {
    subject: step.id,
    awaited,
    seconds,
    intervalMs: POLL_MS,
    async probe() {
      const all = (await access.kube.list<Pod>(systemPods(selector), step)).filter(
        ({ metadata, spec }) => !metadata.deletionTimestamp && (!spec.nodeName || names.has(spec.nodeName)),
      );
      // An evicted pod stays on record beside the one that replaced it.
      const living = all.filter(({ status }) => status.phase !== 'Failed' && status.phase !== 'Succeeded');
      const pods = living.length < atLeast ? all : living;
      late = pods.filter((pod) => !isDone(pod));
      const [first] = late;
      if (first) {
        throw new NotYet(`${first.metadata.name} on ${first.spec.nodeName ?? 'no node'} is ${podState(first)}`);
      }
      if (pods.length < atLeast) throw new NotYet(`${pods.length} of ${atLeast} pods exist`);
    },
    diagnose: refillingChains(nodes, async (diagnosing) => {
      const { findings, isPermanent } = await diagnose(diagnosing);
      return { findings: findings.map(reword), isPermanent };
    }),
  });
}
