import pLimit from 'p-limit';
import type { NodeSpec } from '../../config/nodes.ts';
import { Observation } from '../../engine/memo.ts';
import type { Step } from '../../engine/step.ts';
import { type Command, change } from '../../host/host.ts';
import { gatherFacts, type NodeFacts, type NodeProfile } from './facts.ts';
import type { Machine } from './machine.ts';

export class Node {
  readonly spec: NodeSpec;
  readonly machine: Machine;
  /** Absent where the controller manager allocates pod CIDRs. */
  readonly podCidr: string | undefined;
  readonly #oneAtATime = pLimit(1);
  readonly #facts = new Observation((step: Step) => gatherFacts(this.machine, step));

  #profile: NodeProfile | undefined;

  constructor(spec: NodeSpec, machine: Machine, podCidr?: string) {
    this.spec = spec;
    this.machine = machine;
    this.podCidr = podCidr;
  }

  get name(): string {
    return this.spec.name;
  }

  /** The id of this node's resource of a kind. */
  id(kind: string): string {
    return `${kind}/${this.name}`;
  }

  /** The id and dependencies of a resource on this node, which needs its resources of the given kinds. */
  resource(kind: string, ...neededKinds: string[]): { id: string; needs: string[]; inside: string } {
    const inside = this.machine.resourceId;
    return { id: this.id(kind), needs: [inside, ...neededKinds.map((needed) => this.id(needed))], inside };
  }

  /** The `observe` of a resource that exists once the node has any of these files. */
  observeFiles(paths: string[]): (step: Step) => Promise<NodeFacts | undefined> {
    return async (step) => {
      const facts = await this.facts(step);
      return paths.some((path) => facts.checksums.has(path)) ? facts : undefined;
    };
  }

  /** Shared by all the node's resources, until one of them changes something. */
  async facts(step: Step): Promise<NodeFacts> {
    const facts = await this.#facts.get(step);
    this.#profile = facts;
    return facts;
  }

  async profile(step: Step): Promise<NodeProfile> {
    return this.#profile ?? this.facts(step);
  }

  /** Never asks the node. */
  cachedFacts(step: Step): Promise<NodeFacts> | undefined {
    return this.#facts.cached(step);
  }

  /** For when its machine has been replaced or restarted. */
  forgetFacts(): void {
    this.#facts.forget();
  }

  /** Invalidates the node's facts. */
  async change(command: Command, step: Step): Promise<void> {
    await this.changeOwn(command, step);
    this.#facts.forget();
  }

  /** For a change that no other resource observes: the facts stay cached, unless it fails. */
  async changeOwn(command: Command, step: Step): Promise<void> {
    try {
      await this.#oneAtATime(() => change(this.machine.host, command, step));
    } catch (error) {
      this.#facts.forget();
      throw error;
    }
  }
}
