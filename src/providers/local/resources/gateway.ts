import { connect } from 'node:net';
import { finding } from '../../../engine/finding.ts';
import type { Resource } from '../../../engine/resource.ts';
import type { Step } from '../../../engine/step.ts';
import { type Diagnosis, waitFor } from '../../../engine/wait.ts';
import { sha256 } from '../../../host/files.ts';
import { expectReady } from '../../../kube/readiness.ts';
import { Tunnel } from '../../../kube/tunnel.ts';
import type { Clients } from '../../../kubeadm/cluster.ts';
import { apiSection, haproxyConfiguration, portSection } from '../../../kubeadm/network/haproxy.ts';
import { hostPort } from '../../../net/address.ts';
import { gatewayAddress, gatewayName, LOOPBACK, type LocalContext, nodeAddress } from '../context.ts';
import type { EngineObject } from '../engine/reports.ts';
import type { NodeImage } from '../image/node-image.ts';
import { programEnvironment } from '../load-balancer/environment.ts';
import { type Route, RUN_PROGRAM } from '../load-balancer/program/settings.ts';
import { describePort } from '../ports.ts';
import { container, diagnoseContainer } from './container.ts';

const ENDPOINT_SECONDS = 30;

const RUN_HAPROXY = 'printf %s "$CONFIGURATION" >/tmp/haproxy.cfg && exec haproxy -W -db -f /tmp/haproxy.cfg';
/** Also runs its arguments. The container ends with either of them, and the engine then restarts it. */
const RUN_BOTH = `trap exit TERM; "$@" & (${RUN_HAPROXY}) & wait -n`;

const isUdp = ({ protocol }: { protocol?: string }): boolean => protocol === 'udp';

/**
 * The one container that publishes ports. An engine cannot change a container's ports, and this one
 * can be replaced without touching a node. It also load-balances kubectl across the control plane nodes.
 */
export function gateway(context: LocalContext, image: NodeImage): Resource<EngineObject> {
  const { state } = context;
  const { ports } = context.platform;
  const nodes = Object.entries(state.nodes).map(([name, { role }]) => ({
    name,
    role,
    address: nodeAddress(state, name),
  }));
  const controlPlanes = nodes.filter(({ role }) => role === 'control-plane');
  const [tcp, udp] = [ports.filter((each) => !isUdp(each)), ports.filter(isUdp)];
  const configuration = haproxyConfiguration([
    apiSection(`:${state.platform.apiPort}`, controlPlanes),
    ...tcp.map(({ host, node }) => portSection(`:${host}`, node, nodes)),
  ]);
  // HAProxy forwards no UDP.
  const routes = udp.map(
    ({ host, node }): Route => ({
      protocol: 'udp',
      port: host,
      targets: nodes.map(({ address }) => ({ host: address, port: node })),
    }),
  );
  const published = [
    { port: state.platform.apiPort, protocol: 'tcp' },
    ...ports.map(({ host, protocol = 'tcp' }) => ({ port: host, protocol })),
  ];
  const what = ports.length > 0 ? 'the API and platform.ports' : 'the API';
  return container(context, {
    name: gatewayName(state.name),
    address: gatewayAddress(state),
    purpose: `publish ${what} on ${published.map(describePort).join(', ')}`,
    restarts: 'the gateway container, which publishes the API and platform.ports',
    needs: [],
    image,
    options: published.flatMap(({ port, protocol }) => ['--publish', `${LOOPBACK}:${port}:${port}/${protocol}`]),
    environment: async () => ({
      CONFIGURATION: configuration,
      ...(udp.length > 0 && (await programEnvironment({ role: 'forwarder', routes }))),
    }),
    command: udp.length > 0 ? ['bash', '-c', RUN_BOTH, 'gateway', ...RUN_PROGRAM] : ['bash', '-c', RUN_HAPROXY],
    configuration: sha256(configuration + (udp.length > 0 ? JSON.stringify(routes) : '')),
  });
}

/** Checks the endpoint that kubectl will use. Launchway itself never depends on it. */
export async function awaitGateway(context: LocalContext, { access }: Clients, step: Step): Promise<void> {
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
