import { combine, watchNode } from '../diagnosis/node-rules.ts';
import { diagnosePods, podState } from '../diagnosis/pod-rules.ts';
import { messageOf, NotYet } from '../engine/finding.ts';
import type { Step } from '../engine/step.ts';
import { waitFor } from '../engine/wait.ts';
import { isReady, type NodeObject, type Pod, readiness, systemPods } from '../kube/objects.ts';
import type { Cluster } from './cluster.ts';
import { API_PROXY } from './resources/api-proxy.ts';
import { DNS_SELECTOR } from './resources/coredns.ts';
import { clearTrial, reachServiceFrom, startTrial, TRIAL_SELECTOR, trialWasLeft } from './trial.ts';

const START_SECONDS = 300;
const TRIAL_SECONDS = 90;
const MOST_NODES_DIAGNOSED = 3;

/**
 * Returns once every node is Ready and a pod has resolved and reached a Service. After a change
 * that takes new pods on every node. An unchanged cluster is first tried from a pod that it has.
 */
export async function proveCluster(cluster: Cluster, wasChanged: boolean, step: Step): Promise<void> {
  const persist = <T>(awaited: string, probe: () => Promise<T>): Promise<T> =>
    waitFor(step, { subject: step.id, awaited, seconds: TRIAL_SECONDS, probe });
  const awaitSystemPods = async (): Promise<Pod[]> => {
    await awaitPods(cluster, 'kube-proxy', 'k8s-app=kube-proxy', cluster.nodes.length, START_SECONDS, step);
    return awaitPods(cluster, 'CoreDNS', DNS_SELECTOR, 1, START_SECONDS, step);
  };

  await awaitNodes(cluster, step);
  if (!wasChanged && !(await persist('the API', () => trialWasLeft(cluster, step)))) {
    const [dnsPod] = await awaitSystemPods();
    try {
      if (dnsPod) return await reachServiceFrom(dnsPod, cluster, step);
    } catch (error) {
      step.emit({ type: 'detail', id: step.id, text: `the quick trial failed: ${messageOf(error)}` });
    }
  }
  await persist('the API to accept pods', () => startTrial(cluster, step));
  await awaitSystemPods();
  await awaitPods(
    cluster,
    'pods to reach a Service by name',
    TRIAL_SELECTOR,
    cluster.nodes.length,
    TRIAL_SECONDS,
    step,
  );
  await persist('the API', () => clearTrial(cluster, step));
}

function awaitNodes({ nodes, access }: Cluster, step: Step): Promise<void> {
  const watched = nodes.map(({ name, machine }) => ({
    name,
    diagnose: watchNode(machine.host, [API_PROXY]),
  }));
  let pending = watched;
  return waitFor(step, {
    subject: 'nodes',
    awaited: 'nodes to be Ready',
    seconds: START_SECONDS,
    async probe() {
      const live = new Map(
        (await access.kube.list<NodeObject>('/api/v1/nodes', step)).map((it) => [it.metadata.name, it]),
      );
      const conditionOf = (name: string): ReturnType<typeof readiness> => {
        const object = live.get(name);
        return object && readiness(object);
      };
      pending = watched.filter(({ name }) => conditionOf(name)?.status !== 'True');
      const [first] = pending;
      if (!first) return;
      const more = pending.length > 1 ? ` (and ${pending.length - 1} more)` : '';
      throw new NotYet(
        `${first.name}${more}: ${conditionOf(first.name)?.message ?? 'its kubelet has not reported'}`,
      );
    },
    diagnose: async (looking) =>
      combine(
        await Promise.all(pending.slice(0, MOST_NODES_DIAGNOSED).map(({ diagnose }) => diagnose(looking))),
      ),
  });
}

function awaitPods(
  { nodes, access }: Cluster,
  awaited: string,
  selector: string,
  atLeast: number,
  seconds: number,
  step: Step,
): Promise<Pod[]> {
  let pods: Pod[] = [];
  const hosts = nodes.map(({ machine }) => machine.host);
  return waitFor(step, {
    subject: step.id,
    awaited,
    seconds,
    async probe() {
      pods = (await access.kube.list<Pod>(systemPods(selector), step)).filter(
        (pod) => !pod.metadata.deletionTimestamp,
      );
      const late = pods.find((pod) => !isReady(pod));
      if (late)
        throw new NotYet(`${late.metadata.name} on ${late.spec.nodeName ?? 'no node'} is ${podState(late)}`);
      if (pods.length < atLeast) throw new NotYet(`${pods.length} of ${atLeast} pods exist`);
      return pods;
    },
    diagnose: (looking) => diagnosePods(pods, access.kube, hosts, looking),
  });
}
