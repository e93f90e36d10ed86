import type { Node, Service } from 'kubernetes-types/core/v1.d.ts';
import type { EndpointSlice } from 'kubernetes-types/discovery/v1.d.ts';
import { LOOPBACK, type Route } from './settings.ts';

export interface Objects {
  services: Service[];
  nodes: Node[];
  slices: EndpointSlice[];
}

/** What one Service gets. */
export interface Allocation {
  service: Service;
  routes: Route[];
  /** Why it does not get its other ports. */
  problems: string[];
}

export const keyOf = ({ protocol, port }: Omit<Route, 'targets'>): string => `${port}/${protocol}`;
export const nameOf = ({ metadata }: Service): string => `${metadata?.namespace}/${metadata?.name}`;

/** A Service that names a class, or that another controller has given an address, is left to that controller. */
export function isOurs({ metadata, spec, status }: Service): boolean {
  const addresses = status?.loadBalancer?.ingress ?? [];
  const isUnclaimed = !spec?.loadBalancerClass && addresses.every(({ ip }) => ip === LOOPBACK);
  return spec?.type === 'LoadBalancer' && isUnclaimed && !metadata?.deletionTimestamp;
}

/**
 * A port stays with the Service that `holders` names for it. After a restart it goes to one that has an address, and
 * otherwise to the oldest.
 */
export function allocate(objects: Objects, holders: Map<string, string>): Allocation[] {
  const rank = ({ metadata, status }: Service): string =>
    `${status?.loadBalancer?.ingress?.length ? 0 : 1} ${metadata?.creationTimestamp}`;
  const services = objects.services.filter(isOurs).sort((one, other) => rank(one).localeCompare(rank(other)));
  const wanted = services.map((service) => wantedBy(service, objects));
  const owners = new Map<string, string>();
  for (const { service, routes } of wanted) {
    for (const key of routes.map(keyOf)) {
      if (!owners.has(key) || holders.get(key) === nameOf(service)) owners.set(key, nameOf(service));
    }
  }
  return wanted.map(({ service, routes, problems }) => {
    const lost = routes.filter((route) => owners.get(keyOf(route)) !== nameOf(service));
    return {
      service,
      routes: routes.filter((route) => !lost.includes(route)),
      problems: [...problems, ...lost.map(keyOf).map((key) => `port ${key} is in use by Service ${owners.get(key)}`)],
    };
  });
}

function wantedBy(service: Service, objects: Objects): Allocation {
  const hosts = addressesFor(service, objects);
  const wanted: Allocation = { service, routes: [], problems: [] };
  for (const { port, nodePort, protocol = 'TCP' } of service.spec?.ports ?? []) {
    if (protocol === 'SCTP') wanted.problems.push(`port ${port} uses SCTP, and only TCP and UDP are forwarded`);
    else if (!nodePort) wanted.problems.push(`port ${port} has no nodePort; remove allocateLoadBalancerNodePorts`);
    else {
      const targets = hosts.map((host) => ({ host, port: nodePort }));
      wanted.routes.push({ protocol: protocol === 'UDP' ? 'udp' : 'tcp', port, targets });
    }
  }
  return wanted;
}

/** The nodes of its ready pods, which is right under either externalTrafficPolicy. If none is known, every node. */
function addressesFor({ metadata }: Service, { nodes, slices }: Objects): string[] {
  const names = slices
    .filter((slice) => slice.metadata?.namespace === metadata?.namespace)
    .filter((slice) => slice.metadata?.labels?.['kubernetes.io/service-name'] === metadata?.name)
    // The API gives null for a slice without endpoints.
    .flatMap(({ endpoints }) => endpoints ?? [])
    .flatMap(({ nodeName, conditions }) => (conditions?.ready === false ? [] : (nodeName ?? [])));
  const hosting = nodes.filter((node) => names.includes(node.metadata?.name ?? ''));
  return (hosting.length > 0 ? hosting : nodes).flatMap(
    ({ status }) => status?.addresses?.find(({ type }) => type === 'InternalIP')?.address ?? [],
  );
}
