import { z } from 'zod';

export const KINDS = ['network', 'volume', 'container'] as const;
export const MTU_OPTION = 'com.docker.network.driver.mtu';
export type Kind = (typeof KINDS)[number];

export interface Port {
  port: number;
  protocol: string;
}

/** A container, volume or network, in the same shape from either engine. */
export interface EngineObject {
  kind: Kind;
  name: string;
  labels: Record<string, string>;
  /** Of a container: "running", "exited" and so on. */
  status: string;
  restarts: number;
  /** The ports of this machine that a container publishes. It holds them unless it has exited. */
  ports: Port[];
  /** Of a network. */
  subnets: string[];
  mtu?: string;
  podmanBridge?: string;
}

/** A container's status, as it completes "the container is ...". */
export function describeStatus(status: string): string {
  return { exited: 'stopped', created: 'not started', unknown: 'in an unknown state' }[status] ?? status;
}

export function holds(container: EngineObject | undefined, { port, protocol }: Port): boolean {
  const isUp = container?.status === 'running' || container?.status === 'paused' || container?.status === 'restarting';
  return isUp && container.ports.some((each) => each.port === port && each.protocol === protocol);
}

const labels = z.record(z.string(), z.string()).nullish();
const portBindings = z.record(z.string(), z.array(z.object({ HostPort: z.string() })).nullable()).nullish();

/** Podman spells a network's fields in lower case, and Docker puts a slash before a container's name. */
const inspected = z.array(
  z.object({
    Name: z.string().optional(),
    name: z.string().optional(),
    Labels: labels,
    labels,
    Config: z.object({ Labels: labels }).optional(),
    State: z.object({ Status: z.string() }).optional(),
    Options: z.record(z.string(), z.string()).nullish(),
    RestartCount: z.number().optional(),
    HostConfig: z.object({ PortBindings: portBindings }).optional(),
    IPAM: z.object({ Config: z.array(z.object({ Subnet: z.string().optional() })).nullish() }).optional(),
    network_interface: z.string().optional(),
    subnets: z.array(z.object({ subnet: z.string() })).nullish(),
  }),
);

export function parseObjects(kind: Kind, json: string): EngineObject[] {
  return inspected.parse(JSON.parse(json)).map((raw) => ({
    kind,
    name: (raw.Name ?? raw.name ?? '').replace(/^\//, ''),
    labels: raw.Config?.Labels ?? raw.Labels ?? raw.labels ?? {},
    status: raw.State?.Status ?? '',
    mtu: raw.Options?.[MTU_OPTION],
    podmanBridge: raw.network_interface,
    restarts: raw.RestartCount ?? 0,
    ports: Object.entries(raw.HostConfig?.PortBindings ?? {}).flatMap(
      ([inside, bindings]) =>
        bindings?.map(({ HostPort }) => ({ port: Number(HostPort), protocol: inside.split('/')[1] ?? 'tcp' })) ?? [],
    ),
    subnets: raw.subnets?.map(({ subnet }) => subnet) ?? raw.IPAM?.Config?.flatMap(({ Subnet }) => Subnet ?? []) ?? [],
  }));
}

const podmanListing = z.array(
  z.object({
    Names: z.array(z.string()),
    Labels: labels,
    State: z.string(),
    Restarts: z.number().optional(),
    Ports: z
      .array(z.object({ host_port: z.number(), range: z.number(), protocol: z.string().default('tcp') }))
      .nullish(),
  }),
);

export function parsePodmanContainers(json: string): EngineObject[] {
  return podmanListing.parse(JSON.parse(json)).map((raw) => ({
    kind: 'container',
    name: raw.Names[0] ?? '',
    labels: raw.Labels ?? {},
    status: raw.State.toLowerCase(),
    restarts: raw.Restarts ?? 0,
    // Podman folds neighbouring ports into a range.
    ports: (raw.Ports ?? []).flatMap(({ host_port: first, range, protocol }) =>
      Array.from({ length: range }, (_, index) => ({ port: first + index, protocol })),
    ),
    subnets: [],
  }));
}
