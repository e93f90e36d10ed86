import type { Service } from 'kubernetes-types/core/v1.d.ts';
import { RBAC } from '../../../config/well-known.ts';
import type { Resource } from '../../../engine/resource.ts';
import type { Step } from '../../../engine/step.ts';
import { sha256 } from '../../../host/files.ts';
import type { KubeClient } from '../../../kube/client.ts';
import type { KubeObject } from '../../../kube/objects.ts';
import { apiObjects } from '../../../kubeadm/api-objects.ts';
import type { Clients, Topology } from '../../../kubeadm/cluster.ts';
import { named } from '../../../kubeadm/control-plane/kubeadm-objects.ts';
import { issueClientCertificate, YEAR_MS } from '../../../kubeadm/pki/keys.ts';
import { trusted } from '../../../kubeadm/pki/trust.ts';
import { gatewayAddress, type LocalContext, loadBalancerName, networkName, objectId } from '../context.ts';
import { hostUserOptions } from '../engine/engine.ts';
import type { NodeImage } from '../image/node-image.ts';
import { labelsOf } from '../ownership.ts';
import { container, unwanted } from '../resources/container.ts';
import { programEnvironment } from './environment.ts';
import { ENGINE_SOCKET, LOOPBACK, RUN_PROGRAM } from './program/settings.ts';

const USER = 'launchway:load-balancer';
const ACCESS_ID = 'load-balancer-access';

const PERMISSIONS: KubeObject[] = [
  {
    ...named(`${RBAC}/v1`, 'ClusterRole', USER),
    rules: [
      { apiGroups: [''], resources: ['services', 'nodes'], verbs: ['list', 'watch'] },
      { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs: ['list', 'watch'] },
      { apiGroups: [''], resources: ['services/status'], verbs: ['patch'] },
      { apiGroups: [''], resources: ['events'], verbs: ['create'] },
    ],
  },
  {
    ...named(`${RBAC}/v1`, 'ClusterRoleBinding', USER),
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: USER },
    subjects: [{ apiGroup: RBAC, kind: 'User', name: USER }],
  },
];

/** The controller for Services of type LoadBalancer, and its permissions; or else their removal. */
export function loadBalancer(context: LocalContext, cluster: Topology & Clients, image: NodeImage): Resource[] {
  const name = loadBalancerName(context.state.name);
  const access = apiObjects(cluster, {
    id: ACCESS_ID,
    needs: [objectId('container', name)],
    objects: PERMISSIONS,
    isWanted: context.hasLoadBalancer,
    creation: 'let the load balancer watch Services and set their addresses',
    removal: 'take the address 127.0.0.1 from Services',
    beforeRemoval: (step) => withdrawAddresses(cluster.access.kube, step),
  });
  const reason = 'the load balancer is turned off';
  return [
    context.hasLoadBalancer ? controller(context, image) : unwanted(context, 'container', name, { reason }),
    access,
  ];
}

/**
 * No engine can add a port to a container. On Linux the controller therefore shares the machine's network, and listens
 * itself. Where the engine is in a virtual machine, it has the engine run a container that publishes each port.
 */
function controller(context: LocalContext, image: NodeImage): Resource {
  const { state, inventory } = context;
  const { facts } = inventory.engine;
  const name = loadBalancerName(state.name);
  const network = networkName(state.name);
  const api = { host: gatewayAddress(state), port: state.platform.apiPort, ca: trusted(state, 'cluster') };
  return container(context, {
    name,
    purpose: `serve Services of type LoadBalancer on ${LOOPBACK}`,
    restarts: 'the load balancer, which cuts the connections through it',
    needs: [],
    image,
    options: [
      ['--network', 'host', '--cap-drop', 'ALL', '--cap-add', 'NET_BIND_SERVICE', ...hostUserOptions(facts)],
      facts.socketInVm
        ? ['--mount', `type=bind,source=${facts.socketInVm},target=${ENGINE_SOCKET}`, '--security-opt', 'label=disable']
        : [],
    ].flat(),
    async environment(step) {
      // As long as the CA, since nothing would renew it. Its rights end with its ClusterRoleBinding.
      const credentials = await issueClientCertificate(state.keys.cluster, { user: USER }, 10 * YEAR_MS);
      const engine = { prefix: name, image: await image.get(step), network, labels: labelsOf(context) };
      return programEnvironment({
        role: 'controller',
        api: { ...api, ...credentials },
        ...(facts.socketInVm && { engine }),
      });
    },
    command: RUN_PROGRAM,
    configuration: sha256(JSON.stringify([api, state.keys.cluster.cert])),
  });
}

async function withdrawAddresses(kube: KubeClient, step: Step): Promise<void> {
  for (const { metadata, status } of await kube.all<Service>('/api/v1/services', step)) {
    if (!status?.loadBalancer?.ingress?.some(({ ip }) => ip === LOOPBACK)) continue;
    const path = `/api/v1/namespaces/${metadata?.namespace}/services/${metadata?.name}/status`;
    await kube.merge(path, { status: { loadBalancer: { ingress: null } } }, step);
  }
}
