import { z } from 'zod';
import { Memo } from '../../engine/memo.ts';
import type { Step } from '../../engine/step.ts';
import { waitFor } from '../../engine/wait.ts';
import type { Engine } from './engine.ts';

export const KINDS = ['network', 'volume', 'container'] as const;
export const MTU_OPTION = 'com.docker.network.driver.mtu';
export type Kind = (typeof KINDS)[number];

/** A container, volume or network, in the same shape from either engine. */
export interface Thing {
  kind: Kind;
  name: string;
  labels: Record<string, string>;
  /** Of a container: "running", "exited" and so on. */
  status: string;
  restarts: number;
  /** The ports of this machine that a container holds, unless it has exited. */
  ports: number[];
  /** Of a network. */
  subnets: string[];
  mtu?: string;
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
    subnets: z.array(z.object({ subnet: z.string() })).nullish(),
  }),
);

export function parseThings(kind: Kind, json: string): Thing[] {
  return inspected.parse(JSON.parse(json)).map((raw) => ({
    kind,
    name: (raw.Name ?? raw.name ?? '').replace(/^\//, ''),
    labels: raw.Config?.Labels ?? raw.Labels ?? raw.labels ?? {},
    status: raw.State?.Status ?? '',
    mtu: raw.Options?.[MTU_OPTION],
    restarts: raw.RestartCount ?? 0,
    ports: Object.values(raw.HostConfig?.PortBindings ?? {})
      .flatMap((bindings) => bindings?.map(({ HostPort }) => Number(HostPort)) ?? [])
      .filter(() => raw.State?.Status !== 'exited'),
    subnets:
      raw.subnets?.map(({ subnet }) => subnet) ??
      raw.IPAM?.Config?.flatMap(({ Subnet }) => Subnet ?? []) ??
      [],
  }));
}

const LISTINGS: Record<Kind, string[]> = {
  container: ['ps', '--all', '--format', '{{.Names}}'],
  volume: ['volume', 'ls', '--format', '{{.Name}}'],
  network: ['network', 'ls', '--format', '{{.Name}}'],
};

/** What the engine holds under a cluster's name. A listing that fails is an error, never an empty list. */
export class Inventory {
  readonly engine: Engine;
  readonly #cluster: string;
  readonly #listings = {
    container: new Memo((step: Step) => this.#list('container', step)),
    volume: new Memo((step: Step) => this.#list('volume', step)),
    network: new Memo((step: Step) => this.#list('network', step)),
  };

  constructor(engine: Engine, cluster: string) {
    this.engine = engine;
    this.#cluster = cluster;
  }

  all(kind: Kind, step: Step): Promise<Thing[]> {
    return this.#listings[kind].get(step);
  }

  async everything(step: Step): Promise<Thing[]> {
    return (await Promise.all(KINDS.map((kind) => this.all(kind, step)))).flat();
  }

  async find(kind: Kind, name: string, step: Step): Promise<Thing | undefined> {
    return (await this.all(kind, step)).find((thing) => thing.name === name);
  }

  refresh(kind: Kind, name: string, step: Step): Promise<Thing | undefined> {
    this.#listings[kind].forget();
    return this.find(kind, name, step);
  }

  forget(): void {
    for (const kind of KINDS) this.#listings[kind].forget();
  }

  async change(kind: Kind, purpose: string, args: string[], step: Step): Promise<void> {
    await this.engine.run(purpose, [kind, ...args], step).finally(() => this.#listings[kind].forget());
  }

  async remove({ kind, name }: Thing, step: Step): Promise<void> {
    // Podman would first give a container ten seconds to stop, where Docker kills it.
    const immediately = this.engine.facts.dialect === 'podman' ? ['--time', '0'] : [];
    const options = kind === 'container' ? ['--force', ...immediately] : [];
    await this.change(kind, `remove the ${kind} ${name}`, ['rm', ...options, name], step);
  }

  /** Something that is listed may be gone by the time that it is inspected. */
  #list(kind: Kind, step: Step): Promise<Thing[]> {
    const probe = (): Promise<Thing[]> => this.#listOnce(kind, step);
    return waitFor(step, { subject: this.engine.name, awaited: `a list of ${kind}s`, seconds: 10, probe });
  }

  async #listOnce(kind: Kind, step: Step): Promise<Thing[]> {
    const listing = await this.engine.run(`list ${kind}s`, LISTINGS[kind], step);
    // Every network matters, since a new one must overlap none.
    const names = listing
      .split('\n')
      .filter((name) => name && (kind === 'network' || name.startsWith(this.#cluster)));
    if (names.length === 0) return [];
    return parseThings(kind, await this.engine.run(`inspect ${kind}s`, [kind, 'inspect', ...names], step));
  }
}
