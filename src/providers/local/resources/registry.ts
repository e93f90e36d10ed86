import { stringify } from 'yaml';
import type { Resource } from '../../../engine/resource.ts';
import { sha256 } from '../../../host/files.ts';
import { apiObjects } from '../../../kubeadm/api-objects.ts';
import type { Clients, Topology } from '../../../kubeadm/cluster.ts';
import { named } from '../../../kubeadm/control-plane/kubeadm-objects.ts';
import { hostPort } from '../../../net/address.ts';
import { LOOPBACK, type LocalContext, objectId, registryAddress, registryName } from '../context.ts';
import type { NodeImage } from '../image/node-image.ts';
import { container, unwanted } from './container.ts';
import { createdOnce } from './network-and-volume.ts';

const STORAGE = '/var/lib/docker-registry';
const RUN = 'printf %s "$CONFIGURATION" >/tmp/registry.yaml && exec docker-registry serve /tmp/registry.yaml';

/** `platform.registry`: its container, its volume and its ConfigMap; or else their removal. */
export function registry(context: LocalContext, cluster: Topology & Clients, image: NodeImage): Resource[] {
  const { state, platform } = context;
  const name = registryName(state.name);
  const address = registryAddress(state.platform);
  const port = platform.registry?.port ?? 0;
  // KEP-1755, by which Tilt and Skaffold find the registry.
  const hosting = { host: `localhost:${port}`, hostFromClusterNetwork: hostPort(address, port) };
  const advertised = apiObjects(cluster, {
    id: 'local-registry-hosting',
    objects: [
      {
        ...named('v1', 'ConfigMap', 'local-registry-hosting', 'kube-public'),
        data: { 'localRegistryHosting.v1': stringify(hosting) },
      },
    ],
    isWanted: platform.registry !== undefined,
    creation: `tell development tools that the registry is ${hosting.host}`,
    removal: 'the cluster has no registry',
  });
  if (!platform.registry) {
    const reason = 'platform.registry is not set';
    const needs = [objectId('container', name)];
    const dataLoss = 'the images that were pushed to the registry';
    return [
      unwanted(context, 'container', name, { reason }),
      unwanted(context, 'volume', name, { reason, needs, dataLoss }),
      advertised,
    ];
  }

  const configuration = stringify({
    version: '0.1',
    http: { addr: `:${port}`, draintimeout: '1s' },
    storage: { filesystem: { rootdirectory: STORAGE }, delete: { enabled: true } },
  });
  return [
    createdOnce(context, 'volume', name, "create the volume for the registry's images", async () => []),
    container(context, {
      name,
      address,
      purpose: `run a registry at ${hosting.host}`,
      restarts: 'the registry, which keeps its images',
      needs: [objectId('volume', name)],
      image,
      options: ['--publish', `${LOOPBACK}:${port}:${port}`, '--volume', `${name}:${STORAGE}`],
      environment: async () => ({ CONFIGURATION: configuration }),
      command: ['sh', '-c', RUN],
      configuration: sha256(configuration),
    }),
    advertised,
  ];
}
