import type { Rule } from './rule.ts';
import { gaps, nodeUnfinished, nodeUnreachable } from './rules/access.ts';
import {
  certificateExpired,
  certificateForeign,
  certificateMissing,
  certificateNameMissing,
} from './rules/certificates.ts';
import { clockSkew } from './rules/clock.ts';
import { diskFull } from './rules/disk.ts';
import { endpointUnreachable } from './rules/endpoint.ts';
import { etcdAlarm, quorumLost } from './rules/etcd.ts';
import { duplicateIdentity } from './rules/identity.ts';
import { policyNotEnforced } from './rules/network-policy.ts';
import { nodeNotReady } from './rules/nodes.ts';
import { cniMissing, mtuMismatch, routeMissing } from './rules/pod-network.ts';
import { podNotReady } from './rules/pods.ts';
import { portBlocked, portTaken } from './rules/ports.ts';
import { smokeTestFailed } from './rules/smoke-tests.ts';
import { manifestMissing, staticPodRule } from './rules/static-pods.ts';
import { criDisabled, unitFailing } from './rules/units.ts';
import { volumeStranded } from './rules/volumes.ts';
import { podRefused, pvcUnbound, webhookUnanswered } from './rules/workloads.ts';

/** These hold for any machine, in a cluster or not, so preflight runs them too. */
export const HOST_RULES: Rule[] = [diskFull, clockSkew, duplicateIdentity, portTaken, mtuMismatch];

/** Within a layer, a rule can be explained only by those before it. */
export const RULES: Rule[] = [
  [nodeUnreachable, ...HOST_RULES, portBlocked],
  [criDisabled, unitFailing],
  [certificateMissing, certificateForeign, certificateExpired, certificateNameMissing],
  [manifestMissing, staticPodRule(['etcd']), etcdAlarm, quorumLost],
  [staticPodRule(['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'api-proxy', 'floating-address'])],
  [cniMissing, routeMissing, nodeNotReady, endpointUnreachable, policyNotEnforced],
  [pvcUnbound, volumeStranded, podNotReady, webhookUnanswered, podRefused, smokeTestFailed, nodeUnfinished, gaps],
].flat();

/** Codes that those rules report instead of their own, listed on the findings page. */
export const OTHER_CODES: Pick<Rule, 'code' | 'meaning' | 'layer'>[] = [
  {
    code: 'container-not-started',
    layer: 'control-plane',
    meaning: "The kubelet does not start a static pod; the evidence is the kubelet's log",
  },
  { code: 'container-not-ready', layer: 'control-plane', meaning: 'A static pod is running but does not become ready' },
  {
    code: 'pod-unreachable',
    layer: 'network',
    meaning: 'In `health`, pods on different nodes cannot reach each other',
  },
  {
    code: 'service-unreachable',
    layer: 'network',
    meaning: 'A smoke test pod runs but cannot resolve or reach a Service',
  },
  { code: 'dns-failing', layer: 'network', meaning: "In `health`, pods cannot resolve a Service's name" },
  { code: 'pod-restarting', layer: 'workload', meaning: 'A warning that a pod is ready now but restarted recently' },
];
