import pLimit from 'p-limit';
import type { ComponentArtifacts } from '../artifacts/components/supply.ts';
import type { Candidate } from '../components/graph.ts';
import type { RenderContext } from '../components/helm/context.ts';
import { Helm } from '../components/helm/helm.ts';
import { pinOf } from '../components/pins.ts';
import { prepare } from '../components/prepare.ts';
import type { ReleaseRef } from '../components/release-target.ts';
import type { Component } from '../components/resolve.ts';
import { suggestComponent } from '../components/validate.ts';
import type { ComponentPins } from '../config/lock-file.ts';
import { Failure } from '../engine/finding.ts';
import { substep } from '../engine/step.ts';
import { type Artifacts, pullsOwnImages } from './artifacts.ts';
import type { Run } from './run.ts';

const CONCURRENCY = 4;

/** A run's components, with what it takes to prepare them. Nothing in it needs a cluster. */
export class ComponentSet {
  readonly components: Component[];
  readonly artifacts: ComponentArtifacts;
  readonly helm: Helm;
  readonly #run: Run;
  readonly #source: Artifacts;
  readonly #charts: ComponentPins['charts'];

  constructor(run: Run, source: Artifacts) {
    this.components = source.components;
    this.artifacts = source.forComponents;
    this.helm = new Helm(this.artifacts, run.folder);
    this.#run = run;
    this.#source = source;
    this.#charts = { ...source.componentPins.charts };
  }

  /** As the lock file should have them, with what has been resolved so far. */
  get pins(): ComponentPins | undefined {
    const charts = this.components.flatMap(({ name, source }) => {
      const pin = source.type === 'published' && this.#charts[name];
      return pin ? [[name, pin] as const] : [];
    });
    const { helm } = this.#source.componentPins;
    const own = pullsOwnImages(this.#run.platform, this.#source.pins)
      ? this.components.flatMap((each) => each.images)
      : [];
    const images =
      own.length > 0 ? Object.fromEntries(own.map((name) => [name, this.artifacts.imageName(name)])) : undefined;
    return this.components.length > 0 ? { helm, charts: Object.fromEntries(charts), images } : undefined;
  }

  named(names: string[]): Component[] {
    assertKnown(names, this.components);
    return onlyNamed(names, this.components);
  }

  async pin({ name, source }: Component): Promise<void> {
    if (source.type !== 'published') return;
    this.#charts[name] = await pinOf(name, source, this.#charts[name], this.artifacts, this.#run.step);
  }

  /** Each one, or why it could not be prepared. By default for the cluster that the lock file pins. */
  candidates(
    components: Component[],
    setting: Partial<Pick<RenderContext, 'version' | 'aws' | 'references' | 'placeholder'>> = {},
  ): Promise<Candidate[]> {
    const { file, platform, step } = this.#run;
    const { pins } = this.#source;
    const context = {
      clusterName: file.spec.name,
      artifacts: this.artifacts,
      helm: this.helm,
      version: pins.kubernetes,
      ...platform.clusterFacts?.(file.spec, pins),
      ...setting,
    };
    return pLimit(CONCURRENCY).map(components, (component) =>
      substep(step, `chart/${component.name}`, 'load and render the chart', async (own) => {
        await this.pin(component);
        return prepare(component, this.#charts[component.name], context, own);
      }).catch((failure: unknown) => {
        step.signal.throwIfAborted();
        return { ...component, failure };
      }),
    );
  }
}

/** All of them if no name is given. */
export function onlyNamed<T extends { name: string }>(names: string[], all: T[]): T[] {
  return all.filter(({ name }) => names.length === 0 || names.includes(name));
}

export function assertKnown(names: string[], components: ReleaseRef[]): void {
  const known = components.map(({ name }) => name);
  const subject = names.find((name) => !known.includes(name));
  if (subject === undefined) return;
  const fix = suggestComponent(subject, known, `the components are: ${known.join(', ') || 'none'}`);
  throw new Failure({ code: 'usage', subject, cause: 'there is no such component', fix });
}
