import type { PolicyRule } from 'kubernetes-types/rbac/v1.d.ts';
import { RBAC } from '../../config/well-known.ts';
import { type KubeObject, SYSTEM_NAMESPACE } from '../../kube/objects.ts';
import { named } from '../control-plane/kubeadm-objects.ts';

export function serviceAccount(name: string): KubeObject {
  return named('v1', 'ServiceAccount', name, SYSTEM_NAMESPACE);
}

/** A role, and its binding to a ServiceAccount in kube-system. */
export function grant(
  kind: 'Role' | 'ClusterRole',
  account: string,
  rules: PolicyRule[],
  name = account,
): KubeObject[] {
  const namespace = kind === 'Role' ? SYSTEM_NAMESPACE : undefined;
  return [
    { ...named(`${RBAC}/v1`, kind, name, namespace), rules },
    {
      ...named(`${RBAC}/v1`, `${kind}Binding`, name, namespace),
      roleRef: { apiGroup: RBAC, kind, name },
      subjects: [{ kind: 'ServiceAccount', name: account, namespace: SYSTEM_NAMESPACE }],
    },
  ];
}
