import type { SmokeTestResult } from '../evidence.ts';
import type { Rule } from '../rule.ts';

/** For each smoke test, lowest layer first: the code, cause and fix of its failure. */
const WORDING: Record<Exclude<SmokeTestResult['kind'], 'policy'>, [code: string, cause: string, fix: string]> = {
  start: [
    'trial-failed',
    'a smoke test pod does not start on this node',
    'read its events: kubectl -n kube-system get events',
  ],
  rollout: [
    'trial-failed',
    'a new Deployment does not roll out',
    'read the logs of kube-controller-manager and kube-scheduler',
  ],
  pod: [
    'pod-unreachable',
    'pods on this node cannot reach pods on another node',
    'allow the pod CIDR in the firewalls on and between both nodes; in a cloud, also disable the source/destination check',
  ],
  large: [
    'mtu-mismatch',
    'small packets reach pods on another node, but full-size packets are dropped',
    'set the same MTU on all nodes, one that the network supports; `ping -M do -s 1472 ADDRESS` tests an MTU of 1500',
  ],
  service: [
    'service-unreachable',
    "pods on this node cannot reach a Service's ClusterIP",
    "read kube-proxy's log on that node",
  ],
  dns: ['dns-failing', 'DNS lookups fail from pods on this node', "read CoreDNS's log, and check its Corefile"],
};

const KINDS = Object.keys(WORDING);

export const smokeTestFailed: Rule = {
  code: 'trial-failed',
  meaning: 'In `health`, a new pod does not start, or a Deployment does not roll out',
  layer: 'workload',
  sees: 'effect',
  find: ({ trials }) =>
    trials
      .flatMap(({ kind, ...test }) => (kind !== 'policy' && test.fault !== undefined ? { kind, ...test } : []))
      .toSorted((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind))
      .map(({ kind, from, to, fault = '' }) => {
        const [code, cause, fix] = WORDING[kind];
        const below = KINDS.slice(0, KINDS.indexOf(kind)).filter((each) => each !== 'large' && each !== 'rollout');
        const isTraffic = kind !== 'start' && kind !== 'rollout';
        const under = isTraffic ? ['traffic'] : ['admission', kind === 'start' ? `node/${from}` : 'controllers'];
        return {
          code,
          part: `trial/${kind}`,
          dependsOn: [...under, ...below.map((each) => `trial/${each}`)],
          subject: from,
          cause: to ? `${cause} (${to})` : cause,
          evidence: [fault],
          fix,
        };
      }),
};
