import { randomUUID } from 'node:crypto';
import type { NetworkPolicy } from 'kubernetes-types/networking/v1.d.ts';
import { messageOf, NotYet } from '../../engine/finding.ts';
import type { Step } from '../../engine/step.ts';
import { waitFor } from '../../engine/wait.ts';
import { CLUSTER_DOMAIN } from '../../host/layout.ts';
import { captures } from '../../host/lines.ts';
import { type Script, sh } from '../../host/shell.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type KubeObject, type Pod, pathOf, podState, SYSTEM_NAMESPACE } from '../../kube/objects.ts';
import { matchesLabels } from '../../kube/selectors.ts';
import type { SmokeTestResult } from '../evidence.ts';
import {
  deleteTestObjects,
  HEALTH_LABEL,
  HEALTH_NAME,
  type Labels,
  PODS,
  PORT,
  SERVICES,
  selected,
  testObject,
  testPodSpec,
  testService,
} from './objects.ts';

const START_SECONDS = 30;
/** A new Service takes a moment to be programmed on every node. */
const TRAFFIC_SECONDS = 10;
const LARGE_BYTES = 256 * 1024;
/** Pods left by a killed run stop after this long, and the next run deletes them. */
const LIFE_SECONDS = 600;
/** In a larger cluster, each node tests only this many others. */
const MOST_PEERS = 4;

const APPS = `/apis/apps/v1/namespaces/${SYSTEM_NAMESPACE}`;
/** Owners come first, or they would recreate their deleted pods. */
const COLLECTIONS = [`${APPS}/deployments`, `${APPS}/replicasets`, SERVICES, PODS];
const POLICIES = `/apis/networking.k8s.io/v1/namespaces/${SYSTEM_NAMESPACE}/networkpolicies`;
const LOOK_UP = sh`nslookup -type=a ${`kubernetes.default.svc.${CLUSTER_DOMAIN}`}`;

export interface TestPod {
  node: string;
  pod: string;
  address: string;
  container: string;
}

type TrafficProbe = [test: Omit<SmokeTestResult, 'from'>, script: Script];

/** Runs a script inside a test pod, and returns its output. */
export type ExecInPod = (server: TestPod, script: Script, step: Step) => Promise<string>;

/** One run of `health`'s smoke test. Its objects have unique names, so runs can overlap. */
export class TrafficTest {
  readonly #kube: KubeClient;
  readonly #image: string;
  readonly #enter: ExecInPod;
  readonly #name = `${HEALTH_NAME}-${randomUUID().slice(0, 8)}`;
  #collections = COLLECTIONS;

  constructor(kube: KubeClient, image: string, enter: ExecInPod) {
    this.#enter = enter;
    this.#kube = kube;
    this.#image = image;
  }

  async run(nodes: string[], triesPolicy: boolean, step: Step): Promise<SmokeTestResult[]> {
    const trials: SmokeTestResult[] = [];
    const attempt = async <T>(test: SmokeTestResult, work: () => Promise<T>): Promise<T | undefined> => {
      const [outcome] = await Promise.allSettled([work()]);
      step.signal.throwIfAborted();
      trials.push(outcome.status === 'fulfilled' ? test : { ...test, fault: messageOf(outcome.reason) });
      return outcome.status === 'fulfilled' ? outcome.value : undefined;
    };
    const [service, ...started] = await Promise.all([
      this.#serve(step).catch(() => undefined),
      attempt({ kind: 'rollout', from: 'the cluster' }, () => this.#rollOut(step)),
      ...nodes.map((node) => attempt({ kind: 'start', from: node }, () => this.#start(node, step))),
    ]);
    const servers = started.filter((server) => server !== undefined);
    const traffic = await Promise.all(
      servers.map((from, index) => {
        const peers = [...servers.slice(index + 1), ...servers.slice(0, index)].slice(0, MOST_PEERS);
        return this.#tryTraffic(from, peers, service, step);
      }),
    );
    const results = [...trials, ...traffic.flat()];
    // With any other fault, a request that fails would prove nothing.
    const isSound = results.every(({ fault }) => fault === undefined);
    return triesPolicy && isSound ? [...results, ...(await this.#tryDenyRule(servers, step))] : results;
  }

  /** Deletes this run's objects, and those that a killed run left behind. */
  async clear(step: Step): Promise<void> {
    const runs = new Set([this.#name]);
    for (const collection of this.#collections) {
      for (const { metadata } of await this.#kube.list<KubeObject>(selected(collection, HEALTH_LABEL), step)) {
        const isStale = Date.now() - Date.parse(metadata.creationTimestamp ?? '') > LIFE_SECONDS * 1000;
        if (isStale) runs.add(metadata.labels?.[HEALTH_LABEL] ?? this.#name);
      }
    }
    await deleteTestObjects(this.#kube, this.#collections, `${HEALTH_LABEL} in (${[...runs].join(',')})`, step);
  }

  #labels(role: string): Labels {
    return { [HEALTH_LABEL]: this.#name, role };
  }

  #podSpec(): object {
    const script = sh`cd /tmp; echo hello >small; head -c ${LARGE_BYTES} /dev/zero >large; exec httpd -f -p ${PORT}`;
    return testPodSpec(this.#image, script);
  }

  async #serve(step: Step): Promise<string | undefined> {
    const service = testService(this.#name, this.#labels('Service'), { selector: this.#labels('Pod') });
    await this.#kube.apply(service, step);
    return (await this.#kube.get<{ spec: { clusterIP: string } }>(pathOf(service), step))?.spec.clusterIP;
  }

  async #rollOut(step: Step): Promise<undefined> {
    const labels = this.#labels('Deployment');
    const tolerations = ['NoSchedule', 'NoExecute'].map((effect) => ({ effect, operator: 'Exists' }));
    const template = { metadata: { labels }, spec: { ...this.#podSpec(), tolerations } };
    const spec = { selector: { matchLabels: labels }, template };
    const deployment = testObject('apps/v1', 'Deployment', this.#name, labels, spec);
    await this.#kube.apply(deployment, step);
    await this.#await(this.#name, 'a Deployment to roll out', step, async () => {
      const live = await this.#kube.get<{ status: { availableReplicas?: number; replicas?: number } }>(
        pathOf(deployment),
        step,
      );
      if (!live?.status.availableReplicas) {
        throw new NotYet(live?.status.replicas ? 'the pod is not running' : 'no pod has been created');
      }
    });
    return undefined;
  }

  async #start(node: string, step: Step): Promise<TestPod> {
    const spec = { ...this.#podSpec(), nodeName: node, activeDeadlineSeconds: LIFE_SECONDS };
    const pod = testObject('v1', 'Pod', `${this.#name}-${node}`, this.#labels('Pod'), spec);
    await this.#kube.apply(pod, step);
    return this.#await(pod.metadata.name, `a pod on ${node}`, step, async () => {
      const live = await this.#kube.get<Pod>(pathOf(pod), step);
      const [container] = live?.status.containerStatuses ?? [];
      if (!live?.status.podIP || !container?.ready) throw new NotYet(`the pod is ${live ? podState(live) : 'gone'}`);
      const id = container.containerID?.replace('containerd://', '') ?? '';
      return { node, pod: pod.metadata.name, address: live.status.podIP, container: id };
    });
  }

  #await<T>(subject: string, awaited: string, step: Step, probe: () => Promise<T>): Promise<T> {
    return waitFor(step, { subject, awaited, seconds: START_SECONDS, intervalMs: 500, probe });
  }

  /** The policy selects only this run's pods. It holds once two lookups in a row have failed. */
  async #tryDenyRule(servers: TestPod[], step: Step): Promise<SmokeTestResult[]> {
    // Policies add up, so one that lets these pods out would overrule the test's.
    const allowsEgress = ({ spec }: NetworkPolicy): boolean =>
      Boolean(spec?.egress?.length) && matchesLabels(spec?.podSelector ?? {}, this.#labels('Pod'));
    if ((await this.#kube.list<NetworkPolicy>(POLICIES, step)).some(allowsEgress)) return [];
    this.#collections = [...COLLECTIONS, POLICIES];
    const spec = { podSelector: { matchLabels: this.#labels('Pod') }, policyTypes: ['Egress'] };
    await this.#kube.apply(
      testObject('networking.k8s.io/v1', 'NetworkPolicy', this.#name, this.#labels('Policy'), spec),
      step,
    );
    const script = sh`
      end=$(($(date +%s) + ${TRAFFIC_SECONDS}))
      while { timeout 1 ${LOOK_UP} || timeout 2 ${LOOK_UP}; } >/dev/null 2>&1; do
        [ $(date +%s) -lt $end ] || exit 0
        sleep 0.3
      done; echo denied`;
    const fault = `DNS lookups still succeed ${TRAFFIC_SECONDS} s after the policy was created`;
    return Promise.all(
      servers.map(async (from): Promise<SmokeTestResult> => {
        const isDenied = (await this.#enter(from, script, step)).includes('denied');
        return { kind: 'policy', from: from.node, fault: isDenied ? undefined : fault };
      }),
    );
  }

  async #tryTraffic(
    from: TestPod,
    peers: TestPod[],
    service: string | undefined,
    step: Step,
  ): Promise<SmokeTestResult[]> {
    const get = (address: string, file: string): Script =>
      sh`wget -q -O /dev/null ${`http://${address}:${PORT}/${file}`}`;
    const wanted: TrafficProbe[] = [
      [{ kind: 'dns' }, LOOK_UP],
      ...(service ? [[{ kind: 'service' }, get(service, 'small')] satisfies TrafficProbe] : []),
      ...peers.flatMap(({ node: to, address }): TrafficProbe[] => [
        [{ kind: 'pod', to }, get(address, 'small')],
        [{ kind: 'large', to }, get(address, 'large')],
      ]),
    ];
    const attempts = wanted.map(
      ([, script], index) => sh`(
        until said=$(timeout 3 ${script} 2>&1); do
          [ $(date +%s) -lt $end ] || { echo ${index} failed ${script.text}: \${said:-no answer within 3 s}; exit; }
          sleep 0.3
        done; echo ${index} passed) &`,
    );
    const inPod = sh`end=$(($(date +%s) + ${TRAFFIC_SECONDS}))\n${attempts}\nwait`;
    const output = await this.#enter(from, inPod, step);
    const outcomes = new Map(
      captures(output.split('\n'), /^(\d+) (?:passed|failed (.*))/).map(([index, fault]) => [Number(index), fault]),
    );
    return wanted.map(([test], index) => ({
      ...test,
      from: from.node,
      fault: outcomes.has(index) ? outcomes.get(index) : 'the smoke test printed no result',
    }));
  }
}
