import type { Resource } from '../../engine/resource.ts';
import type { Step } from '../../engine/step.ts';
import { type KubeObject, pathOf, SYSTEM_NAMESPACE } from '../../kube/objects.ts';
import { apiResource, type Cluster } from '../cluster.ts';
import { kubeadmPhases } from '../configuration.ts';
import { createOrMend } from './drift.ts';

// Objects that kubeadm itself makes, so that stock `kubeadm upgrade` and `join` find what they expect.

const RBAC = 'rbac.authorization.k8s.io';

function named(apiVersion: string, kind: string, name: string, namespace?: string): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace } };
}

const clusterBinding = (name: string): KubeObject => named(`${RBAC}/v1`, 'ClusterRoleBinding', name);
const binding = (name: string, namespace = SYSTEM_NAMESPACE): KubeObject =>
  named(`${RBAC}/v1`, 'RoleBinding', name, namespace);
const configMap = (name: string, namespace = SYSTEM_NAMESPACE): KubeObject => named('v1', 'ConfigMap', name, namespace);

/** kubeadm's group for administrators. Unlike system:masters, its rights can be taken away. */
export const ADMIN_GROUP = 'kubeadm:cluster-admins';

const ADMIN_BINDING: KubeObject = {
  ...clusterBinding(ADMIN_GROUP),
  roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'cluster-admin' },
  subjects: [{ apiGroup: RBAC, kind: 'Group', name: ADMIN_GROUP }],
};

export const ADMIN_ACCESS_ID = 'admin-access';

/** Made by Launchway, since kubeadm could only do it with a system:masters key left on the node. */
export function adminAccess(cluster: Cluster): Resource<KubeObject> {
  const { kube } = cluster.access;
  return {
    ...apiResource(ADMIN_ACCESS_ID, cluster),
    observe: (step) => kube.get<KubeObject>(pathOf(ADMIN_BINDING), step),
    diff: createOrMend(`bind ${ADMIN_GROUP} to cluster-admin`, () => undefined),
    reconcile: (_seen, step) => kube.apply(ADMIN_BINDING, step),
  };
}

export function kubeadmSettings(cluster: Cluster): Resource<KubeObject[]> {
  return madeByKubeadm(cluster, {
    id: 'kubeadm-settings',
    creation: "store kubeadm's settings, and let kubelets renew their certificates",
    phases: ['upload-config all', 'bootstrap-token --skip-token-print'],
    objects: [
      configMap('kubeadm-config'),
      binding('kubeadm:nodes-kubeadm-config'),
      configMap('kubelet-config'),
      binding('kubeadm:kubelet-config'),
      clusterBinding('kubeadm:node-autoapprove-certificate-rotation'),
      configMap('cluster-info', 'kube-public'),
      binding('kubeadm:bootstrap-signer-clusterinfo', 'kube-public'),
    ],
  });
}

export function kubeProxy(cluster: Cluster): Resource<KubeObject[]> {
  return madeByKubeadm(cluster, {
    id: 'kube-proxy',
    creation: 'run kube-proxy on every node',
    phases: ['addon kube-proxy'],
    objects: [
      configMap('kube-proxy'),
      named('apps/v1', 'DaemonSet', 'kube-proxy', SYSTEM_NAMESPACE),
      named('v1', 'ServiceAccount', 'kube-proxy', SYSTEM_NAMESPACE),
      clusterBinding('kubeadm:node-proxier'),
      binding('kube-proxy'),
    ],
  });
}

interface Phases {
  id: string;
  creation: string;
  phases: string[];
  /** Includes the last that each phase makes, so a phase that was cut off is run again. */
  objects: KubeObject[];
}

function madeByKubeadm(cluster: Cluster, { id, creation, phases, objects }: Phases): Resource<KubeObject[]> {
  const { needs, inside } = apiResource(id, cluster);
  const findMissing = async (step: Step): Promise<KubeObject[]> => {
    const live = await Promise.all(objects.map((object) => cluster.access.kube.get(pathOf(object), step)));
    return objects.filter((_, index) => !live[index]);
  };
  return {
    id,
    needs: [...needs, ADMIN_ACCESS_ID],
    inside,
    async observe(step) {
      const missing = await findMissing(step);
      return missing.length < objects.length ? missing : undefined;
    },
    diff: createOrMend(creation, ([missing]) => missing && `${missing.kind} ${missing.metadata.name} is missing`),
    async reconcile(_missing, step) {
      const [node] = cluster.controlPlanes;
      await node?.change({ purpose: creation, script: kubeadmPhases(cluster, node, phases) }, step);
    },
  };
}
