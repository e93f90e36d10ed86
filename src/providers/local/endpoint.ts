import type { Finding } from '../../engine/finding.ts';
import type { Step } from '../../engine/step.ts';
import type { Clients } from '../../kubeadm/cluster.ts';
import type { LocalContext } from './context.ts';
import { checkServices } from './resources/container.ts';
import { awaitGateway } from './resources/gateway.ts';

/** Throws unless the API responds on this machine, and the load balancer and the registry run. */
export async function checkEndpoint(context: LocalContext, clients: Clients, step: Step): Promise<Finding[]> {
  await Promise.all([awaitGateway(context, clients, step), checkServices(context, step)]);
  return [];
}
