import type { Container } from 'kubernetes-types/core/v1.d.ts';
import { imageNameOf } from '../../artifacts/source.ts';
import type { Resource } from '../../engine/resource.ts';
import { type KubeObject, SYSTEM_NAMESPACE } from '../../kube/objects.ts';
import { apiObjects } from '../api-objects.ts';
import type { Clients, Desired, Recorded, Topology } from '../cluster.ts';
import { named } from '../control-plane/kubeadm-objects.ts';
import { TOLERATIONS } from '../network/coredns.ts';
import { grant, serviceAccount } from './permissions.ts';

// No name here is one that the local-path chart uses, so a cluster can have both.

const ADD_ON = 'local-path-provisioner';
const NAME = 'launchway-local-path';
const PROVISIONER = 'launchway/local-path';
const LABELS = { 'k8s-app': ADD_ON };
const READ = ['get', 'list', 'watch'];
const WRITE = [...READ, 'create', 'patch', 'update', 'delete'];

/** As on kind, the default StorageClass is `standard`, and its volumes are folders on the pod's node. */
export function localPath(cluster: Desired & Topology & Clients & Recorded): Resource {
  const { source, stateHandle } = cluster;
  const isWanted = stateHandle.state.addOns?.includes(ADD_ON) === true;
  return apiObjects(cluster, {
    id: 'default-storage',
    objects: [
      serviceAccount(NAME),
      ...grant('Role', NAME, [{ apiGroups: [''], resources: ['pods'], verbs: WRITE }]),
      ...grant('ClusterRole', NAME, [
        {
          apiGroups: [''],
          resources: ['nodes', 'persistentvolumeclaims', 'configmaps', 'pods', 'pods/log'],
          verbs: READ,
        },
        { apiGroups: [''], resources: ['persistentvolumes'], verbs: WRITE },
        { apiGroups: [''], resources: ['events'], verbs: ['create', 'patch'] },
        { apiGroups: ['storage.k8s.io'], resources: ['storageclasses'], verbs: READ },
      ]),
      configuration(source.imageNames.busybox),
      deployment(isWanted ? imageNameOf(source, ADD_ON) : ''),
      STORAGE_CLASS,
    ],
    // So that the user can make another class the default.
    editableKinds: ['StorageClass'],
    isWanted,
    creation: 'create the default StorageClass `standard`, and run its provisioner',
    removal: 'remove the StorageClass `standard` and its provisioner; existing volumes stay',
  });
}

const STORAGE_CLASS: KubeObject = {
  apiVersion: 'storage.k8s.io/v1',
  kind: 'StorageClass',
  metadata: { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
  provisioner: PROVISIONER,
  volumeBindingMode: 'WaitForFirstConsumer',
};

/** For each volume, the provisioner runs `setup` or `teardown` in a helper pod. */
function configuration(busybox: string): KubeObject {
  const helper = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'helper-pod' },
    spec: {
      priorityClassName: 'system-node-critical',
      tolerations: [{ operator: 'Exists' }],
      containers: [{ name: 'helper-pod', image: busybox, imagePullPolicy: 'IfNotPresent' }],
    },
  };
  const nodePathMap = [{ node: 'DEFAULT_PATH_FOR_NON_LISTED_NODES', paths: ['/var/local-path-provisioner'] }];
  return {
    ...named('v1', 'ConfigMap', NAME, SYSTEM_NAMESPACE),
    data: {
      'config.json': JSON.stringify({ nodePathMap }),
      'helperPod.yaml': JSON.stringify(helper),
      setup: 'mkdir -p -m 777 "$VOL_DIR"',
      teardown: 'rm -rf "$VOL_DIR"',
    },
  };
}

function deployment(image: string): KubeObject {
  const flags = {
    'provisioner-name': PROVISIONER,
    namespace: SYSTEM_NAMESPACE,
    'service-account-name': NAME,
    'configmap-name': NAME,
  };
  const container: Container = {
    name: ADD_ON,
    image,
    command: ['local-path-provisioner', 'start', ...Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`)],
    readinessProbe: { httpGet: { path: '/health', port: 8080 }, periodSeconds: 1, failureThreshold: 10 },
    securityContext: { runAsUser: 65534, allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
  };
  const spec = {
    serviceAccountName: NAME,
    priorityClassName: 'system-cluster-critical',
    tolerations: TOLERATIONS,
    containers: [container],
  };
  return {
    ...named('apps/v1', 'Deployment', NAME, SYSTEM_NAMESPACE),
    spec: { selector: { matchLabels: LABELS }, template: { metadata: { labels: LABELS }, spec } },
  };
}
