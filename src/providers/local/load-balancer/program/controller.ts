import { setTimeout as sleep } from 'node:timers/promises';
import type { Node, Service } from 'kubernetes-types/core/v1.d.ts';
import type { EndpointSlice } from 'kubernetes-types/discovery/v1.d.ts';
import type { Api } from './api.ts';
import type { Forwarder } from './forwarder.ts';
import { type Allocation, allocate, isOurs, keyOf, nameOf } from './routes.ts';
import { LOOPBACK, PORTS_ERROR, type Route } from './settings.ts';

const SERVICES = '/api/v1/services';
const NODES = '/api/v1/nodes';
const SLICES = '/apis/discovery.k8s.io/v1/endpointslices';

const PAUSE_MS = 200;
/** Nothing tells of a port that has become free, or of a forwarder that has ended. */
const RETRY_MS = 3000;
/** The API keeps an Event for an hour. */
const EVENT_MS = 30 * 60_000;

/** Gives Services of type LoadBalancer the address 127.0.0.1, and forwards their ports to the nodes. */
export class Controller {
  readonly #api: Api;
  readonly #open: (route: Route) => Promise<Forwarder>;
  readonly #held = new Map<string, { holder: string; forwarder: Forwarder }>();
  /** By the Service's UID. */
  readonly #reported = new Map<string | undefined, { message: string; at: number }>();

  constructor(api: Api, open: (route: Route) => Promise<Forwarder>) {
    this.#api = api;
    this.#open = open;
  }

  async run(): Promise<never> {
    let [isDue, isSettled] = [false, true];
    let wake = (): void => undefined;
    const onChange = (): void => {
      isDue = true;
      wake();
    };
    for (const path of [SERVICES, NODES, SLICES]) void this.#api.watch(path, onChange);
    setInterval(() => {
      if (!isSettled || [...this.#held.values()].some(({ forwarder }) => !forwarder.isOpen())) onChange();
    }, RETRY_MS);
    for (;;) {
      if (!isDue) await new Promise<void>((resolve) => (wake = resolve));
      isDue = false;
      isSettled = await this.#sync().catch((error: Error) => {
        process.stderr.write(`${error.message}\n`);
        return false;
      });
      await sleep(PAUSE_MS);
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#held.values()].map(({ forwarder }) => forwarder.close()));
  }

  /** Resolves to whether every Service has all of its ports. */
  async #sync(): Promise<boolean> {
    const services = await this.#api.list<Service>(SERVICES);
    const [nodes, slices] = services.some(isOurs)
      ? await Promise.all([this.#api.list<Node>(NODES), this.#api.list<EndpointSlice>(SLICES)])
      : [[], []];
    const holders = new Map([...this.#held].map(([key, { holder }]) => [key, holder]));
    const allocations = allocate({ services, nodes, slices }, holders);

    const wanted = new Set(allocations.flatMap(({ routes }) => routes.map(keyOf)));
    for (const [key, { forwarder }] of this.#held) {
      if (wanted.has(key) && forwarder.isOpen()) continue;
      this.#held.delete(key);
      await forwarder.close();
    }
    const problems = new Map<Service, string[]>();
    for (const allocation of allocations) problems.set(allocation.service, await this.#serve(allocation));
    // One Service whose update is refused must not hold up the others.
    const reports = await Promise.allSettled(services.map((service) => this.#report(service, problems.get(service))));
    for (const report of reports) if (report.status === 'rejected') throw report.reason;
    return [...problems.values()].flat().length === 0;
  }

  async #serve({ service, routes, problems }: Allocation): Promise<string[]> {
    const all = [...problems];
    for (const route of routes) {
      const key = keyOf(route);
      try {
        const forwarder = this.#held.get(key)?.forwarder ?? (await this.#open(route));
        forwarder.retarget(route.targets);
        this.#held.set(key, { holder: nameOf(service), forwarder });
      } catch (error) {
        const { message } = error as Error;
        const isTaken = /EADDRINUSE|already (in use|allocated)|ports are not available/i.test(message);
        all.push(`port ${key} ${isTaken ? `is in use on ${LOOPBACK} by another program` : `failed: ${message}`}`);
      }
    }
    return all;
  }

  /** `problems` is absent for a Service that is not, or is no longer, this controller's. */
  async #report({ metadata = {}, status = {} }: Service, problems: string[] | undefined): Promise<void> {
    const { name, namespace, uid, resourceVersion } = metadata;
    const message = problems?.join('; ') ?? '';
    const { conditions = [], loadBalancer } = status;
    const own = conditions.find(({ type, reason }) => type === PORTS_ERROR && reason === 'PortUnavailable');
    const hasAddress = Boolean(loadBalancer?.ingress?.length);
    if ((own?.message ?? '') !== message || (problems && hasAddress !== (message === ''))) {
      const lastTransitionTime = new Date().toISOString().replace(/\.\d+/, '');
      const condition = { type: PORTS_ERROR, status: 'True', reason: 'PortUnavailable', message, lastTransitionTime };
      // Without ipMode, kube-proxy would take that port on every node's own loopback address.
      const ingress = message ? null : [{ ip: LOOPBACK, ipMode: 'Proxy' }];
      await this.#api.write('PATCH', `/api/v1/namespaces/${namespace}/services/${name}/status`, {
        metadata: { resourceVersion },
        status: {
          conditions: [...conditions.filter((each) => each !== own), ...(message ? [condition] : [])],
          ...(problems && { loadBalancer: { ingress } }),
        },
      });
    }
    if (message) await this.#warn({ apiVersion: 'v1', kind: 'Service', name, namespace, uid }, message);
    else this.#reported.delete(uid);
  }

  /** `kubectl describe` shows a Service's Events, but not its conditions. */
  async #warn(involvedObject: Record<string, string | undefined>, message: string): Promise<void> {
    const { name, namespace, uid } = involvedObject;
    const last = this.#reported.get(uid);
    if (last?.message === message && Date.now() - last.at < EVENT_MS) return;
    const now = new Date().toISOString();
    await this.#api.write('POST', `/api/v1/namespaces/${namespace}/events`, {
      metadata: { generateName: `${name}.` },
      involvedObject,
      type: 'Warning',
      reason: 'SyncLoadBalancerFailed',
      message,
      source: { component: 'launchway-load-balancer' },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    });
    this.#reported.set(uid, { message, at: Date.now() });
  }
}
