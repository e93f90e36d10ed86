import { cacheFolder, type Recipe } from '../artifacts/cache.ts';
import { needsOf } from '../artifacts/needs.ts';
import { type Needs, type Source, tagOf } from '../artifacts/source.ts';
import { needsEtcdPatch } from '../config/versions.ts';
import { machineKindOf, pinnedSoFar, resolveArtifacts } from '../driver/artifacts.ts';
import { gatherComponents } from '../driver/component-artifacts.ts';
import type { Result } from '../engine/events.ts';
import { allFinished } from '../engine/settle.ts';
import type { Step } from '../engine/step.ts';
import { providerOf } from '../providers/index.ts';
import { type Options, operate } from '../run/operate.ts';

export interface ArtifactOptions extends Options {
  architectures?: string[];
}

interface ArtifactsResult extends Result {
  cache?: string;
  /** `bytes` is absent for what is not in the cache. */
  artifacts?: { key: string; description: string; bytes?: number }[];
  /** Archives that are read in place: a bundle, and `artifacts.images`. */
  images?: string[];
}

/** Lists the cluster's artifacts. `fetch` first downloads them into the cache. */
export function artifacts(verb: 'fetch' | 'list', options: ArtifactOptions): Promise<ArtifactsResult> {
  return operate({ command: `artifacts ${verb}` }, options, async (run) => {
    const { spec } = run.file;
    const resolved = await resolveArtifacts(run);
    const { cache, source } = resolved;
    const needs = needsOf(spec, machineKindOf(run), resolved, options.architectures);
    const boot = await providerOf(spec).artifacts?.(spec, resolved);
    const running = (await pinnedSoFar(run))?.upstream?.etcd;
    const patch = running && needsEtcdPatch(running, tagOf(source.imageNames.etcd)) ? source.etcdPatch : undefined;
    const ofPatch: Needs = { ...needs, parts: [], images: ['etcd'], nodeRoot: false };
    const recipes = (): Recipe[] =>
      [source.recipes(needs), patch?.recipes(ofPatch) ?? [], boot?.recipes() ?? []].flat();
    const missing = recipes().filter((recipe) => cache.sizeOf(recipe) === undefined);
    if (verb === 'fetch') {
      await fetchAll(source, needs, run.step)
        .then(() => patch && fetchAll(patch, ofPatch, run.step))
        .then(() => gatherComponents(run, resolved))
        .then(() => boot?.files(run.step))
        .finally(() => resolved.pinChecksums());
    }
    const bundle = resolved.pins.source === 'bundle' ? (spec.artifacts.bundle ?? []) : [];
    return {
      changes: verb === 'fetch' ? missing.length : 0,
      cache: cacheFolder(),
      artifacts: recipes().map((each) => ({ key: each.key, description: each.description, bytes: cache.sizeOf(each) })),
      images: [bundle, spec.artifacts.images].flat(),
    };
  });
}

/** Fetches as `apply` would, so that everything is checked and pinned too, a bundle's entries included. */
async function fetchAll(source: Source, needs: Needs, step: Step): Promise<void> {
  for (const architecture of needs.architectures) {
    await allFinished<unknown>([
      ...needs.parts.map((part) => source.part(part, architecture, step)),
      source.images(needs.images, architecture, step),
      Promise.resolve(needs.nodeRoot && (source.nodeRoot?.layer(step) ?? source.nodeBase?.layers(architecture, step))),
    ]);
  }
}
