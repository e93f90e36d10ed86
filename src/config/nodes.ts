import type { ClusterSpec, Taint } from './schema.ts';

export interface NodeSpec {
  name: string;
  role: 'control-plane' | 'worker';
  labels: Record<string, string>;
  taints: Taint[];
}

const CONTROL_PLANE_ROLE = 'node-role.kubernetes.io/control-plane';

/** The nodes that a file asks for, control planes first. */
export function nodesOf(spec: ClusterSpec): NodeSpec[] {
  const workers = spec.workers.flatMap(({ name, count, labels, taints }) =>
    numbered(name, count).map((node): NodeSpec => ({ name: node, role: 'worker', labels, taints })),
  );
  const dedicated = workers.length > 0;
  const controlPlanes = numbered('cp', spec.controlPlane.count).map(
    (name): NodeSpec => ({
      name,
      role: 'control-plane',
      labels: {
        [CONTROL_PLANE_ROLE]: '',
        ...(dedicated && { 'node.kubernetes.io/exclude-from-external-load-balancers': '' }),
      },
      taints: dedicated ? [{ key: CONTROL_PLANE_ROLE, effect: 'NoSchedule' }] : [],
    }),
  );
  return [...controlPlanes, ...workers];
}

function numbered(prefix: string, count: number): string[] {
  return Array.from({ length: count }, (_, index) => `${prefix}-${index + 1}`);
}
