import { judge } from './diagnose.ts';
import { type Evidence, type NodeRecord, promisesPolicies, type SmokeTestResult } from './evidence.ts';

export interface Check {
  name: string;
  outcome: 'passed' | 'warning' | 'failed' | 'skipped';
}

/** Each check, the parts whose faults fail it, and whether its evidence was collected. Names are nouns, to fit any outcome. */
const EVIDENCE_CHECKS: [name: string, kinds: RegExp, wasSeen: (evidence: Evidence) => unknown][] = [
  [
    'Node readiness',
    /^(machine|setting|containerd|kubelet|node|cni|routes|api-proxy|api-path)\//,
    ({ api }) => api?.nodes,
  ],
  ['etcd quorum and members', /^(quorum|etcd\/|peers\/)/, onControlPlanes(({ etcd }) => etcd?.value?.hasLeader)],
  [
    'Control plane health',
    /^(kube-|floating-address)/,
    onControlPlanes(({ apiServer }) => apiServer?.value?.length === 0),
  ],
  [
    'Certificate validity (30 days)',
    /^(certificates|credentials)\//,
    onControlPlanes(({ faults }) => faults.length === 0),
  ],
  ['API endpoint reachability', /^endpoint/, ({ endpoint }) => endpoint],
  ['Pod health', /^(pod\/|claim\/|webhook\/|admission)/, ({ api }) => api?.pods],
];

const SMOKE_TESTS: [name: string, kind: SmokeTestResult['kind']][] = [
  ['Deployment rollout', 'rollout'],
  ['Pod startup on every node', 'start'],
  ['DNS lookups', 'dns'],
  ['Service connectivity', 'service'],
  ['Pod-to-pod traffic across nodes', 'pod'],
  ['Full-size packets (MTU)', 'large'],
  ['NetworkPolicy enforcement', 'policy'],
];

/** What `health` reports. A check that could not run is skipped, never passed. */
export function checksOf(evidence: Evidence): Check[] {
  const verdicts = judge(evidence);
  // A cluster that Launchway did not create can be checked only through its API.
  const applicable = EVIDENCE_CHECKS.filter(
    ([, kinds]) => !evidence.cluster.isForeign || kinds.test('node/') || kinds.test('pod/'),
  );
  const checks = applicable.map(([name, kinds, wasSeen]): Check => {
    const severities = verdicts.filter(({ match }) => kinds.test(match.part)).map(({ finding }) => finding.severity);
    if (severities.length > 0) return { name, outcome: severities.includes('error') ? 'failed' : 'warning' };
    return { name, outcome: wasSeen(evidence) ? 'passed' : 'skipped' };
  });
  const trials = SMOKE_TESTS.map(([name, kind]): Check => {
    const made = evidence.trials.filter((test) => test.kind === kind);
    if (made.length === 0) return { name, outcome: 'skipped' };
    if (made.every(({ fault }) => fault === undefined)) return { name, outcome: 'passed' };
    return { name, outcome: kind === 'policy' && !promisesPolicies(evidence.cluster) ? 'warning' : 'failed' };
  });
  return [...checks, ...trials];
}

function onControlPlanes(holds: (record: NodeRecord) => unknown): (evidence: Evidence) => boolean {
  return ({ cluster, nodes }) =>
    cluster.nodes.every(({ name, isControlPlane }) => !isControlPlane || (nodes[name] && holds(nodes[name])));
}

/** The names of the skipped checks, not counting smoke tests. */
export function skippedChecks(checks: Check[]): string[] {
  return checks.flatMap(({ name, outcome }) =>
    outcome === 'skipped' && EVIDENCE_CHECKS.some(([known]) => known === name) ? name : [],
  );
}
