import { connect } from 'node:net';
import { finding } from '../../../engine/finding.ts';
import type { Resource } from '../../../engine/resource.ts';
import type { Step } from '../../../engine/step.ts';
import { type Diagnosis, waitFor } from '../../../engine/wait.ts';
import { sha256 } from '../../../host/files.ts';
import { expectReady } from '../../../kube/readiness.ts';
import { Tunnel } from '../../../kube/tunnel.ts';
import type { Cluster } from '../../../kubeadm/cluster.ts';
import { apiSection, haproxyConfiguration, portSection } from '../../../kubeadm/network/haproxy.ts';
import { hostPort } from '../../../net/address.ts';
import { gatewayAddress, gatewayName, LOOPBACK, type LocalContext, nodeAddress } from '../context.ts';
import type { EngineObject } from '../engine/reports.ts';
import type { NodeImage } from '../image/node-image.ts';
import { container, diagnoseContainer } from './container.ts';

const ENDPOINT_SECONDS = 30;

/**
 * The one container that publishes ports. An engine cannot change a container's ports, and this one
 * can be replaced without touching a node. It also load-balances kubectl across the control plane nodes.
 */
export function gateway(context: LocalContext, image: NodeImage): Resource<EngineObject> {
  const { state, ports } = context;
  const nodes = Object.entries(state.nodes).map(([name, { role }]) => ({
    name,
    role,
    address: nodeAddress(state, name),
  }));
  const controlPlanes = nodes.filter(({ role }) => role === 'control-plane');
  const configuration = haproxyConfiguration([
    apiSection(`:${state.platform.apiPort}`, controlPlanes),
    ...ports.map(({ host, node }) => portSection(`:${host}`, node, nodes)),
  ]);
  const published = [state.platform.apiPort, ...ports.map(({ host }) => host)];
  return container(context, {
    name: gatewayName(state.name),
    address: gatewayAddress(state),
    purpose: `publish the API${ports.length > 0 ? ' and platform.ports' : ''} on ${published.map((port) => hostPort(LOOPBACK, port)).join(', ')}`,
    restarts: 'the gateway container, which publishes the API and platform.ports',
    needs: [],
    image,
    options: [
      published.flatMap((port) => ['--publish', `${LOOPBACK}:${port}:${port}`]),
      ['--env', `CONFIGURATION=${configuration}`],
    ].flat(),
    command: ['sh', '-c', 'printf %s "$CONFIGURATION" >/tmp/haproxy.cfg && exec haproxy -W -db -f /tmp/haproxy.cfg'],
    configuration: sha256(configuration),
  });
}

/** Checks the endpoint that kubectl will use. Launchway itself never depends on it. */
export async function awaitGateway(context: LocalContext, { access }: Cluster, step: Step): Promise<void> {
  const { apiPort } = context.state.platform;
  const label = hostPort(LOOPBACK, apiPort);
  const tunnel = new Tunnel({
    label,
    tls: { serverName: 'localhost', credentials: access.apiCredentials },
    open: async () => connect(apiPort, LOOPBACK),
  });
  await waitFor(step, {
    subject: label,
    awaited: 'the published API',
    seconds: ENDPOINT_SECONDS,
    probe: () => expectReady(tunnel, step),
    diagnose: (looking) => diagnoseGateway(context, label, looking),
  }).finally(() => tunnel.close());
}

async function diagnoseGateway({ inventory, state }: LocalContext, subject: string, step: Step): Promise<Diagnosis> {
  const name = gatewayName(state.name);
  const diagnosis = await diagnoseContainer(inventory, name, step);
  if (diagnosis.isPermanent) return diagnosis;
  const engine = inventory.engine.name;
  const unreachable = finding({
    code: 'endpoint-unreachable',
    subject,
    cause: `the API server responds on the nodes and ${name} is running, but the published port is unreachable`,
    fix: `check that ${engine} runs on this machine; if a firewall reload dropped its rules: ${engine} restart ${name}`,
  });
  return { findings: [unreachable], isPermanent: false };
}
