import { CONTROL_PLANE_ROLE } from '../../config/well-known.ts';
import { createOrRepair } from '../../engine/drift.ts';
import type { Resource } from '../../engine/resource.ts';
import { CLUSTER_DOMAIN } from '../../host/layout.ts';
import { contains, type KubeObject, pathOf, SYSTEM_NAMESPACE } from '../../kube/objects.ts';
import { grant, serviceAccount } from '../add-ons/permissions.ts';
import { apiResource, type Clients, type Desired, type Topology } from '../cluster.ts';
import { dnsAddress } from '../control-plane/configuration.ts';
import { KUBE_PROXY, KUBE_PROXY_ID, named } from '../control-plane/kubeadm-objects.ts';
import { awaitRollout } from '../lifecycle/workloads.ts';

// kubeadm's own CoreDNS needs a newer one than source `packages` has, and is slow to be seen ready.
// These objects have kubeadm's names, so its upgrades take them over.

export const COREDNS_ID = 'coredns';
export const DNS_SELECTOR = 'k8s-app=kube-dns';
const LABELS = { 'k8s-app': 'kube-dns' };

interface Drift {
  object: KubeObject;
  reason: string;
}

export function coredns(cluster: Desired & Topology & Clients, isUpgrade: boolean): Resource<Drift[]> {
  const { kube } = cluster.access;
  const objects = [...permissions(), corefile(), deployment(cluster), budget(), service(cluster)];
  return {
    ...apiResource(COREDNS_ID, cluster, ...(isUpgrade ? [KUBE_PROXY_ID] : [])),
    async observe(step) {
      const live = await Promise.all(objects.map((object) => kube.get<KubeObject>(pathOf(object), step)));
      if (!live.some(Boolean)) return undefined;
      return objects.flatMap((object, index) => {
        const state = driftOf(object, live[index]);
        return state ? { object, reason: `${object.kind} ${object.metadata.name} ${state}` } : [];
      });
    },
    diff: createOrRepair('run CoreDNS', (drifts) => drifts.map(({ reason }) => reason).join('; ') || undefined),
    async reconcile(drifts, step) {
      // A kube-proxy that has seen the API go away is slow to ask again, and until then sends to pods that have gone.
      if (isUpgrade) await awaitRollout(cluster, KUBE_PROXY, step);
      for (const object of drifts?.map((drift) => drift.object) ?? objects) await kube.apply(object, step);
    },
  };
}

/** The Corefile, the budget, the number of replicas and their spread are the user's to change, short of stopping DNS. */
function driftOf(wanted: KubeObject, live: KubeObject | undefined): string | undefined {
  if (!live) return 'is missing';
  if (wanted.kind === 'ConfigMap' || wanted.kind === 'PodDisruptionBudget') return undefined;
  const has = (object: KubeObject, topologySpreadConstraints: object[]): boolean =>
    contains(object, { spec: { template: { spec: { topologySpreadConstraints } } } });
  if (has(wanted, [SPREAD]) ? !has(live, []) : has(live, [SPREAD])) return 'is spread for another number of nodes';
  if (contains(live, { spec: { replicas: 0 } })) return 'is scaled to zero';
  const fixed: unknown = JSON.parse(
    JSON.stringify(wanted, (key, value: unknown) =>
      ['replicas', 'topologySpreadConstraints'].includes(key) ? undefined : value,
    ),
  );
  return contains(live, fixed) ? undefined : 'differs';
}

function permissions(): KubeObject[] {
  const verbs = ['list', 'watch'];
  const rules = [
    { apiGroups: [''], resources: ['endpoints', 'services', 'pods', 'namespaces'], verbs },
    { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs },
  ];
  return [serviceAccount('coredns'), ...grant('ClusterRole', 'coredns', rules, 'system:coredns')];
}

function corefile(): KubeObject {
  // Only outside names are cached, so a new Service resolves at once even if it was asked for too early.
  const Corefile = `${CLUSTER_DOMAIN}:53 in-addr.arpa:53 ip6.arpa:53 {
    errors
    ready
    prometheus :9153
    kubernetes ${CLUSTER_DOMAIN} in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
    }
    forward . /etc/resolv.conf
    loadbalance
}
.:53 {
    errors
    health {
        lameduck 5s
    }
    prometheus :9153
    forward . /etc/resolv.conf
    cache 30
    loop
    reload
}
`;
  return { ...named('v1', 'ConfigMap', 'coredns', SYSTEM_NAMESPACE), data: { Corefile } };
}

const PORTS = [
  { name: 'dns', port: 53, protocol: 'UDP' },
  { name: 'dns-tcp', port: 53, protocol: 'TCP' },
  { name: 'metrics', port: 9153, protocol: 'TCP' },
];

export const TOLERATIONS = [
  { key: 'CriticalAddonsOnly', operator: 'Exists' },
  { key: CONTROL_PLANE_ROLE, effect: 'NoSchedule' },
];

const APART = { labelSelector: { matchLabels: LABELS }, topologyKey: 'kubernetes.io/hostname' };
const SPREAD = { ...APART, maxSkew: 1, minDomains: 2, whenUnsatisfiable: 'DoNotSchedule', nodeTaintsPolicy: 'Honor' };

/** A preference alone puts both pods on the first node to be Ready, and its loss then stops DNS for five minutes. */
function mustSpread({ nodes, controlPlanes }: Topology): boolean {
  const eligible = nodes.filter(({ spec }) =>
    spec.taints.every(({ key }) => TOLERATIONS.some((each) => each.key === key)),
  );
  return controlPlanes.length > 1 && eligible.length > 1;
}

function deployment(cluster: Desired & Topology): KubeObject {
  const container = {
    name: 'coredns',
    image: cluster.source.imageNames.coredns,
    args: ['-conf', '/etc/coredns/Corefile'],
    ports: PORTS.map(({ name, port, protocol }) => ({ name, containerPort: port, protocol })),
    resources: { requests: { cpu: '100m', memory: '70Mi' }, limits: { memory: '170Mi' } },
    readinessProbe: { httpGet: { path: '/ready', port: 8181 }, periodSeconds: 1, failureThreshold: 10 },
    livenessProbe: { httpGet: { path: '/health', port: 8080 }, initialDelaySeconds: 60, timeoutSeconds: 5 },
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { add: ['NET_BIND_SERVICE'], drop: ['ALL'] },
    },
    volumeMounts: [{ name: 'config-volume', mountPath: '/etc/coredns', readOnly: true }],
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'coredns', namespace: SYSTEM_NAMESPACE, labels: LABELS },
    spec: {
      replicas: 2,
      selector: { matchLabels: LABELS },
      template: {
        metadata: { labels: LABELS },
        spec: {
          serviceAccountName: 'coredns',
          priorityClassName: 'system-cluster-critical',
          dnsPolicy: 'Default',
          tolerations: TOLERATIONS,
          ...(mustSpread(cluster) && { topologySpreadConstraints: [SPREAD] }),
          affinity: {
            podAntiAffinity: {
              preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: APART }],
            },
          },
          containers: [container],
          volumes: [{ name: 'config-volume', configMap: { name: 'coredns' } }],
        },
      },
    },
  };
}

/** So that a drain leaves one running. */
function budget(): KubeObject {
  return {
    ...named('policy/v1', 'PodDisruptionBudget', 'coredns', SYSTEM_NAMESPACE),
    spec: { selector: { matchLabels: LABELS }, maxUnavailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' },
  };
}

function service(cluster: Desired): KubeObject {
  const labels = { ...LABELS, 'kubernetes.io/cluster-service': 'true', 'kubernetes.io/name': 'CoreDNS' };
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'kube-dns', namespace: SYSTEM_NAMESPACE, labels },
    spec: { clusterIP: dnsAddress(cluster), selector: LABELS, ports: PORTS },
  };
}
