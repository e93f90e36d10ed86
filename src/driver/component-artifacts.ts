import type { ComponentNeeds } from '../artifacts/bundle/write-components.ts';
import { assertPrepared } from '../components/graph.ts';
import { parseObjects } from '../components/manifests.ts';
import { chartPins, requestOf } from '../components/pins.ts';
import { isContainer } from '../config/yaml/yaml-source.ts';
import { type Finding, finding } from '../engine/finding.ts';
import { tryOrUndefined } from '../engine/lenient.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Artifacts } from './artifacts.ts';
import { ComponentSet } from './component-set.ts';
import type { Run } from './run.ts';

/** Fetches and pins the components' charts, and says what a bundle must hold for them. */
export async function gatherComponents(
  run: Run,
  artifacts: Artifacts,
): Promise<{ needs?: ComponentNeeds; warnings: Finding[] }> {
  const componentSet = new ComponentSet(run, artifacts);
  const { components } = componentSet;
  if (components.length === 0) return { warnings: [] };
  const prepared = assertPrepared(await componentSet.candidates(components, { placeholder: 'HIDDEN' }));
  const own = [...new Set(components.flatMap(({ images }) => images))];
  await Promise.all([componentSet.artifacts.tool('helm', run.step), componentSet.artifacts.preloads(own, run.step)]);
  await chartPins(run.file.path, artifacts.pins, componentSet.pins, []).reconcile(undefined, run.step);

  const charts = components.flatMap(({ name, source }) => {
    const pin = componentSet.pins?.charts[name];
    return source.type === 'published' && pin ? { request: requestOf(name, source), pin } : [];
  });
  const { readUserArchives, qualify } = await import('../artifacts/user-images.ts');
  const available = [
    ...Object.values(artifacts.source.imageNames),
    ...(await readUserArchives(run.file.spec.artifacts.images, run.step)).flatMap(({ names }) => names),
  ];
  const images = prepared
    .flatMap(({ preview }) => imagesIn([preview?.objects, preview?.hooks]))
    .filter((name) => !available.includes(qualify(name)));
  const needsKubectl = !run.platform.nodes || components.some(({ source }) => source.type === 'kustomize');
  const tools: ComponentNeeds['tools'] = needsKubectl ? ['helm', 'kubectl'] : ['helm'];
  const cause = 'the chart cannot be rendered without a cluster, so its images are unknown';
  const fix = "list archives of the chart's images under artifacts.images";
  const warnings = prepared.flatMap(({ name, preview }) =>
    preview ? [] : finding({ code: 'bundle-incomplete', subject: name, cause, fix }, 'warning'),
  );
  return { needs: { supply: componentSet.artifacts, tools, charts, own, images }, warnings };
}

/**
 * Finds container images at any depth. A custom resource may hold a pod's template too, and a ConfigMap
 * a whole manifest, as local-path's does for the pod that creates each volume.
 */
function imagesIn(value: unknown, key = ''): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => imagesIn(item, key));
  if (!isContainer(value)) return [];
  if (/^(initC|c)ontainers$/.test(key) && typeof value.image === 'string') return [value.image];
  if (value.kind === 'ConfigMap' && isContainer(value.data)) {
    // A template's placeholder names no image.
    return imagesIn(Object.values(value.data).flatMap(manifestsIn)).filter((name) => /^\w[\w./:@-]*$/.test(name));
  }
  return Object.entries(value).flatMap(([name, child]) => imagesIn(child, name));
}

function manifestsIn(text: unknown): KubeObject[] {
  if (typeof text !== 'string' || !text.includes('containers')) return [];
  // A ConfigMap may hold any text.
  return tryOrUndefined(() => parseObjects(text, 'a ConfigMap', true)) ?? [];
}
