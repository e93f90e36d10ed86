import prettyBytes from 'pretty-bytes';
import type { Source } from '../../artifacts/source.ts';
import { counted } from '../../engine/counted.ts';
import { type Finding, finding } from '../../engine/finding.ts';
import type { Step } from '../../engine/step.ts';
import { kernelFault } from '../../host/kernel.ts';
import type { State } from '../../state/state.ts';
import { gatewayName, type LocalContext, registryName } from './context.ts';
import type { Engine, EngineName } from './engine/engine.ts';
import type { EngineKernel } from './engine/engine-kernel.ts';
import { holds, type Port } from './engine/reports.ts';
import { isFreePort, portTaken } from './ports.ts';
import type { LocalRecord, LocalSpec } from './schema.ts';
import { isOnLoopback, machineProxies } from './settings.ts';

const MIB = 1024 * 1024;
const IDLE_MEMORY = { 'control-plane': 900 * MIB, worker: 300 * MIB };
const LEAST_CPUS = 2;

export function checkSize({ name, facts }: Engine, nodes: State['nodes']): Finding[] {
  const roles = Object.values(nodes).map(({ role }) => role);
  const memory = roles.reduce((sum, role) => sum + IDLE_MEMORY[role], 0);
  if (facts.memoryBytes >= memory && facts.cpus >= LEAST_CPUS) return [];
  const size = (cpus: number, bytes: number): string =>
    `${counted(cpus, 'CPU')} and ${prettyBytes(bytes, { binary: true })}`;
  const cause = `the engine has ${size(facts.cpus, facts.memoryBytes)}, but needs ${size(LEAST_CPUS, memory)} for ${counted(roles.length, 'node')}`;
  const fix =
    "use fewer nodes, or give the engine more resources (Docker Desktop's Resources settings, or `podman machine set`)";
  return [finding({ code: 'engine-too-small', subject: name, cause, fix })];
}

export function checkKernel({ name }: Engine, kernel: EngineKernel, kubeProxyMode: string): Finding[] {
  const fault = kernelFault(kernel, kubeProxyMode);
  return fault ? [finding({ code: 'kernel-unsuitable', subject: name, ...fault })] : [];
}

type Role = State['nodes'][string]['role'];

/** What an idle node uses. With cgroup v2, containerd takes one more instance per container, sandboxes included. */
const INOTIFY: Record<Role, { instances: number; containers: number; watches: number }> = {
  'control-plane': { instances: 20, containers: 14, watches: 500 },
  worker: { instances: 16, containers: 4, watches: 200 },
};
/** As kind recommends. */
const RECOMMENDED = { instances: 512, watches: 524_288 };

/** An error if the idle nodes would not fit, and a warning if their pods soon would not. */
export function checkInotify(
  { name, facts }: Engine,
  { inotify, isOwn }: EngineKernel,
  { all, coming }: Record<'all' | 'coming', Role[]>,
): Finding[] {
  const total = (roles: Role[], kind: keyof (typeof INOTIFY)[Role]): number =>
    roles.reduce((sum, role) => sum + INOTIFY[role][kind], 0);
  const instancesOf = (roles: Role[]): number =>
    total(roles, 'instances') + (facts.hasCgroupV2 ? total(roles, 'containers') : 0);
  const needs = {
    instances: Math.max(instancesOf(all), inotify.instancesInUse + instancesOf(coming)),
    watches: total(all, 'watches'),
  };
  return (['instances', 'watches'] as const).flatMap((kind) => {
    const [need, limit, setting] = [needs[kind], inotify[kind], `fs.inotify.max_user_${kind}`];
    if (limit >= need * 1.5) return [];
    const text = {
      code: 'limit-reached',
      subject: name,
      cause: `${setting} is ${limit}, but about ${need} are needed with ${counted(all.length, 'idle node')}`,
      evidence: ['past that limit, kubelets and pods fail with "too many open files"'],
      fix: raiseLimit(`${setting}=${Math.max(RECOMMENDED[kind], 4 * need)}`, isOwn ? 'own' : facts.dialect),
    };
    return finding(text, limit < need ? 'error' : 'warning');
  });
}

/** Docker Desktop's VM has no SSH, but the limits are the kernel's, so a privileged container can set them. */
function raiseLimit(setting: string, kernel: 'own' | EngineName): string {
  const onLinux = `run \`sudo sysctl ${setting}\`, and add the setting to /etc/sysctl.d to keep it`;
  const inContainer = `docker run --rm --privileged busybox sysctl -w ${setting}`;
  return {
    own: onLinux,
    podman: `on the engine's machine (for a Podman machine: \`podman machine ssh\`), ${onLinux}`,
    docker: `with Docker Desktop, run \`${inContainer}\` after each start of it; on a remote engine's machine, ${onLinux}`,
  }[kernel];
}

export async function checkPorts({ inventory, platform, state }: LocalContext, step: Step): Promise<Finding[]> {
  const containers = await inventory.all('container', step);
  const findings: Finding[] = [];
  for (const { key, container, ...port } of publishedPorts(state.name, platform)) {
    const own = containers.find(({ name }) => name === container);
    if (holds(own, port) || (await isFreePort(port))) continue;
    findings.push(await portTaken(inventory.engine, port, `choose another port in ${key}`, step));
  }
  return findings;
}

/** Besides the API's. */
export function publishedPorts(
  cluster: string,
  { ports, registry }: LocalContext['platform'],
): (Port & { key: string; container: string })[] {
  const ofGateway = { key: 'platform.ports', container: gatewayName(cluster) };
  const ofRegistry = { key: 'platform.registry', container: registryName(cluster), protocol: 'tcp' };
  return [
    ...ports.map(({ host, protocol = 'tcp' }) => ({ ...ofGateway, port: host, protocol })),
    ...(registry ? [{ ...ofRegistry, port: registry.port }] : []),
  ];
}

/** The load balancer, UDP ports and the registry run binaries from the node image. */
export function checkNodeImage({ platform }: LocalContext, { nodeRoot }: Source): Finding[] {
  const keys = [
    ...(platform.loadBalancer ? ['platform.loadBalancer'] : []),
    ...(platform.registry ? ['platform.registry'] : []),
    ...(platform.ports.some(({ protocol }) => protocol === 'udp') ? ['a UDP port in platform.ports'] : []),
  ];
  if (!nodeRoot || nodeRoot.hasServices || keys.length === 0) return [];
  const cause = `the bundle's node image lacks the binaries for ${keys.join(' and ')}`;
  const fix = 'run `launchway artifacts pack` again';
  return [finding({ code: 'bundle-incomplete', subject: 'artifacts.bundle', cause, fix })];
}

export function checkProxy(spec: LocalSpec, record: LocalRecord): Finding[] {
  const names = [...machineProxies(spec, record)].filter(([, url]) => isOnLoopback(url)).map(([name]) => name);
  if (names.length === 0) return [];
  const cause = "the proxy is on this machine's loopback address, which nodes cannot reach, so they do not use it";
  const fix =
    'set `proxy` in the cluster file to an address that containers can reach, or set platform.inheritProxy to false';
  return [finding({ code: 'proxy-not-inherited', subject: names.join(', ').toUpperCase(), cause, fix }, 'warning')];
}
