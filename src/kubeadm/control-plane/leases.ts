import type { Lease } from 'kubernetes-types/coordination/v1.d.ts';
import { succeeds } from '../../engine/lenient.ts';
import type { Step } from '../../engine/step.ts';
import { gather } from '../../host/host.ts';
import { PORTS } from '../../host/layout.ts';
import { type Script, sh } from '../../host/shell.ts';
import { SYSTEM_NAMESPACE } from '../../kube/objects.ts';
import { type Clients, everyControlPlane, type Topology } from '../cluster.ts';
import type { Node } from '../node/node.ts';

export const CONTROLLERS = ['kube-controller-manager', 'kube-scheduler'] as const;
type Controller = (typeof CONTROLLERS)[number];

export function leasePath(name: Controller): string {
  return `/apis/coordination.k8s.io/v1/namespaces/${SYSTEM_NAMESPACE}/leases/${name}`;
}

/** When the process on a component's port started, in milliseconds by the node's clock. /proc counts in 10 ms from boot. */
function startOf(name: Controller): Script {
  return sh`
    pid=$(ss --listening --tcp --numeric --processes --no-header sport = ${`:${PORTS[name]}`} | sed -n '1s/.*pid=\\([0-9]*\\).*/\\1/p')
    ticks=$(cut -d' ' -f22 "/proc/$pid/stat"); uptime=$(cut -d' ' -f1 /proc/uptime | tr -d .)
    echo $(($(date +%s%N) / 1000000 - 10 * (10#$uptime - ticks)))`;
}

/** Whether the holder is an earlier process on this host, which has since given its port to another. */
export function isHeldByPredecessor({ spec }: Lease, hostname: string, startedAt: number): boolean {
  return spec?.holderIdentity?.startsWith(`${hostname}_`) === true && Date.parse(spec.renewTime ?? '') < startedAt;
}

/**
 * A controller manager that stops keeps its Lease, and nothing is controlled until that expires 15 s later. Once its
 * successor listens, this releases the Lease as client-go would. If that fails, the Lease still expires.
 */
export async function releaseLeases(cluster: Topology & Clients, { machine }: Node, step: Step): Promise<void> {
  // Another control plane could have the same host name, and a clock that is behind.
  if (everyControlPlane(cluster).length > 1) return;
  const { kube } = cluster.access;
  async function release(): Promise<void> {
    const questions = {
      hostname: sh`uname -n`,
      'kube-controller-manager': startOf('kube-controller-manager'),
      'kube-scheduler': startOf('kube-scheduler'),
    };
    const answers = await gather(machine.host, 'read when the controllers started', questions, step);
    for (const name of CONTROLLERS) {
      const lease = await kube.get<Lease>(leasePath(name), step);
      if (!lease || !isHeldByPredecessor(lease, answers.hostname.join(''), Number(answers[name][0]))) continue;
      const { resourceVersion } = lease.metadata ?? {};
      await kube.merge(leasePath(name), { metadata: { resourceVersion }, spec: { holderIdentity: '' } }, step);
    }
  }
  await succeeds(release());
}
