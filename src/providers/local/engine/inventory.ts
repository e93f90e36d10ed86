import { Observation } from '../../../engine/memo.ts';
import type { Step } from '../../../engine/step.ts';
import { waitFor } from '../../../engine/wait.ts';
import { removeBridgeRule } from './bridge-rule.ts';
import type { Engine } from './engine.ts';
import { type EngineObject, KINDS, type Kind, parseObjects, parsePodmanContainers } from './reports.ts';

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
    container: new Observation((step: Step) => this.#list('container', step)),
    volume: new Observation((step: Step) => this.#list('volume', step)),
    network: new Observation((step: Step) => this.#list('network', step)),
  };

  constructor(engine: Engine, cluster: string) {
    this.engine = engine;
    this.#cluster = cluster;
  }

  all(kind: Kind, step: Step): Promise<EngineObject[]> {
    return this.#listings[kind].get(step);
  }

  async everything(step: Step): Promise<EngineObject[]> {
    return (await Promise.all(KINDS.map((kind) => this.all(kind, step)))).flat();
  }

  async find(kind: Kind, name: string, step: Step): Promise<EngineObject | undefined> {
    return (await this.all(kind, step)).find((object) => object.name === name);
  }

  async change(kind: Kind, purpose: string, args: string[], step: Step, env?: Record<string, string>): Promise<void> {
    // Interrupting Podman during a change leaks interfaces and half-removed containers.
    await this.engine
      .run(purpose, [kind, ...args], step, { graceSeconds: 10, env })
      .finally(() => this.#listings[kind].forget());
  }

  start({ name, status }: { name: string; status?: string }, step: Step): Promise<void> {
    const verb = status === 'paused' ? 'unpause' : 'start';
    return this.change('container', `start the container ${name}`, [verb, name], step);
  }

  /** Podman refuses to stop a container that is paused. */
  async stop(container: EngineObject, step: Step): Promise<void> {
    const { name, status } = container;
    if (status === 'paused') await this.start(container, step);
    await this.change('container', `stop the container ${name}`, ['stop', name], step);
  }

  async remove(object: EngineObject, step: Step): Promise<void> {
    const { kind, name } = object;
    await removeBridgeRule(this.engine, object, step);
    // Podman would first give a container ten seconds to stop, where Docker kills it.
    const immediately = this.engine.facts.dialect === 'podman' ? ['--time', '0'] : [];
    const options = kind === 'container' ? ['--force', ...immediately] : [];
    await this.change(kind, `remove the ${kind} ${name}`, ['rm', ...options, name], step);
  }

  /** Something that is listed may be gone by the time that it is inspected. */
  #list(kind: Kind, step: Step): Promise<EngineObject[]> {
    const probe = (): Promise<EngineObject[]> => this.#listOnce(kind, step);
    return waitFor(step, { subject: this.engine.name, awaited: `a list of ${kind}s`, seconds: 10, probe });
  }

  async #listOnce(kind: Kind, step: Step): Promise<EngineObject[]> {
    if (kind === 'container' && this.engine.facts.dialect === 'podman') {
      // Podman lists a half-removed container, but cannot inspect it.
      const json = await this.engine.run('list containers', ['ps', '--all', '--format', 'json'], step);
      return parsePodmanContainers(json).filter(({ name }) => name.startsWith(this.#cluster));
    }
    const listing = await this.engine.run(`list ${kind}s`, LISTINGS[kind], step);
    // Every network matters, since a new one must overlap none.
    const names = listing.split('\n').filter((name) => name && (kind === 'network' || name.startsWith(this.#cluster)));
    if (names.length === 0) return [];
    return parseObjects(kind, await this.engine.run(`inspect ${kind}s`, [kind, 'inspect', ...names], step));
  }
}
