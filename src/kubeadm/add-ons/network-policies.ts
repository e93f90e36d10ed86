import type { Container } from 'kubernetes-types/core/v1.d.ts';
import { imageNameOf } from '../../artifacts/source.ts';
import type { Resource } from '../../engine/resource.ts';
import { PORTS } from '../../host/layout.ts';
import { type KubeObject, SYSTEM_NAMESPACE } from '../../kube/objects.ts';
import { apiObjects } from '../api-objects.ts';
import type { Clients, Desired, Recorded, Topology } from '../cluster.ts';
import { named } from '../control-plane/kubeadm-objects.ts';
import { grant, serviceAccount } from './permissions.ts';

const NAME = 'kube-network-policies';
const LABELS = { 'k8s-app': NAME };
const WATCH = ['list', 'watch'];

export function networkPolicies(cluster: Desired & Topology & Clients & Recorded): Resource {
  const isWanted = cluster.stateHandle.state.addOns?.includes(NAME) === true;
  const rules = [
    { apiGroups: [''], resources: ['pods', 'namespaces'], verbs: WATCH },
    { apiGroups: ['networking.k8s.io'], resources: ['networkpolicies'], verbs: WATCH },
  ];
  return apiObjects(cluster, {
    id: NAME,
    objects: [
      serviceAccount(NAME),
      ...grant('ClusterRole', NAME, rules),
      daemonSet(isWanted ? imageNameOf(cluster.source, NAME) : ''),
    ],
    isWanted,
    creation: 'enforce NetworkPolicy on every node',
    removal: 'stop enforcing NetworkPolicy',
  });
}

function daemonSet(image: string): KubeObject {
  const container: Container = {
    name: NAME,
    image,
    command: ['/bin/netpol'],
    // Its metrics would otherwise take port 9080 on every address of the node.
    args: ['--hostname-override=$(NODE_NAME)', '--nfqueue-id=98', '--metrics-bind-address=127.0.0.1:0'],
    env: [
      { name: 'NODE_NAME', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
      // The node's own API proxy, so that policies do not depend on kube-proxy.
      { name: 'KUBERNETES_SERVICE_HOST', value: '127.0.0.1' },
      { name: 'KUBERNETES_SERVICE_PORT', value: String(PORTS.apiProxy) },
    ],
    resources: { requests: { cpu: '50m', memory: '50Mi' } },
    securityContext: { privileged: true },
    // From containerd 2 on, it learns a new pod's address through NRI, before the API server does.
    volumeMounts: [
      { name: 'nri', mountPath: '/var/run/nri' },
      { name: 'netns', mountPath: '/var/run/netns', mountPropagation: 'HostToContainer' },
    ],
  };
  const spec = {
    hostNetwork: true,
    serviceAccountName: NAME,
    priorityClassName: 'system-node-critical',
    tolerations: [{ operator: 'Exists' }],
    containers: [container],
    volumes: ['nri', 'netns'].map((name) => ({
      name,
      hostPath: { path: `/var/run/${name}`, type: 'DirectoryOrCreate' },
    })),
  };
  return {
    ...named('apps/v1', 'DaemonSet', NAME, SYSTEM_NAMESPACE),
    spec: { selector: { matchLabels: LABELS }, template: { metadata: { labels: LABELS }, spec } },
  };
}

/** Where nothing enforces NetworkPolicy, the API server says so to whoever writes one. */
export function policyWarning(cluster: Desired & Topology & Clients): Resource {
  const [group, name] = ['admissionregistration.k8s.io/v1', 'launchway-network-policy'];
  const resourceRules = [
    {
      apiGroups: ['networking.k8s.io'],
      apiVersions: ['v1'],
      resources: ['networkpolicies'],
      operations: ['CREATE', 'UPDATE'],
    },
  ];
  const message = 'nothing in this cluster enforces NetworkPolicy; see network.policyController in its cluster file';
  return apiObjects(cluster, {
    id: 'network-policy-warning',
    objects: [
      {
        ...named(group, 'ValidatingAdmissionPolicy', name),
        spec: { matchConstraints: { resourceRules }, validations: [{ expression: 'false', message }] },
      },
      {
        ...named(group, 'ValidatingAdmissionPolicyBinding', name),
        spec: { policyName: name, validationActions: ['Warn'] },
      },
    ],
    isWanted: cluster.policyController === 'none',
    creation: 'make the API server warn that NetworkPolicies are not enforced',
    removal: 'stop warning that NetworkPolicy is not enforced',
  });
}
