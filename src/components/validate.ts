import { z } from 'zod';
import { dotted, explain, type Problem, similar } from '../config/explain.ts';
import type { ClusterSpec } from '../config/schema.ts';
import { COMPONENT_SOURCES, type ComponentSpec, isPublished } from '../config/sections/components.ts';
import { type Path, valueAt } from '../config/yaml/yaml-source.ts';
import { ENTRIES } from './catalogue/catalogue.ts';
import type { ClusterFacts } from './release-target.ts';
import { type Component, settingsOf } from './resolve.ts';

const OF_PUBLISHED_CHARTS = ['repository', 'version', 'username'] as const;

/** The errors in each catalogue entry's settings, with their paths in the cluster file. */
export function settingsIssues(file: unknown): { issues: z.core.$ZodIssue[]; shape: z.ZodType; path: Path }[] {
  const listed = valueAt(file, ['components']);
  const gitops = valueAt(file, ['gitops']) as ClusterSpec['gitops'];
  return (Array.isArray(listed) ? listed : []).flatMap((item: unknown, index) => {
    const spec = z.object({ use: z.string(), settings: z.looseObject({}).optional() }).safeParse(item).data;
    const shape = spec && Object.hasOwn(ENTRIES, spec.use) ? ENTRIES[spec.use]?.settings : undefined;
    const issues = spec && shape?.safeParse(settingsOf(spec, gitops), { reportInput: true }).error?.issues;
    const path = ['components', index, 'settings'];
    return issues && shape
      ? { issues: issues.map((issue) => ({ ...issue, path: [...path, ...issue.path] })), shape, path }
      : [];
  });
}

export function checkSettings(file: unknown): Problem[] {
  return settingsIssues(file).flatMap(({ issues, shape }) => {
    const item = z.object({ settings: shape });
    return explain(issues, z.toJSONSchema(z.object({ components: z.array(item) }), { io: 'input' }));
  });
}

/** For a cluster file that is otherwise valid. */
export function checkComponents(spec: ClusterSpec, resolve: () => Component[], facts: ClusterFacts): Problem[] {
  const problems = spec.components.flatMap((each, index) => checkSource(each, ['components', index]));
  if (problems.length > 0) return problems;
  const all = resolve();
  const pathOf = (name: string): Path => [
    'components',
    spec.components.findLastIndex((each) => (each.name ?? each.use) === name),
  ];
  const names = all.map(({ name }) => name);
  const twice = new Set(names.filter((name, index) => names.indexOf(name) !== index));
  const cycle = cycleIn(all, names);
  return [
    ...spec.components.flatMap((each, index) => checkPlatform(each, index, spec, facts)),
    ...[...twice].map((name) => ({
      code: 'name-duplicate',
      path: pathOf(name),
      cause: `two components are named ${name}`,
      fix: 'give this one another `name`',
    })),
    ...spec.components.flatMap(({ needs }, index) =>
      needs.flatMap((need, place) => unknownNeed(need, names, ['components', index, 'needs', place])),
    ),
    ...cycle.slice(0, 1).map((name) => ({
      path: [...pathOf(name), 'needs'],
      cause: `dependency cycle between components: ${cycle.join(' -> ')}`,
      fix: 'remove one of these from `needs`; note that every component depends on the pod network',
    })),
  ];
}

function checkPlatform(component: ComponentSpec, index: number, spec: ClusterSpec, { aws }: ClusterFacts): Problem[] {
  const entry = ENTRIES[component.use ?? ''];
  const issue = entry?.validate?.(entry.settings.parse(settingsOf(component, spec.gitops)), {
    isAws: aws !== undefined,
    hasZone: aws?.zone !== undefined,
  });
  if (!issue) return [];
  const { setting, cause, fix } = issue;
  const path = ['components', index, 'settings', setting];
  const isMissing = component.settings?.[setting] === undefined;
  return [{ ...(isMissing && { code: 'key-missing' }), path, cause: `${dotted(path)} ${cause}`, fix }];
}

function unknownNeed(need: string, names: string[], path: Path): Problem[] {
  if (names.includes(need)) return [];
  const cause = `${dotted(path)} is ${JSON.stringify(need)}, and no component has that name`;
  return [{ path, cause, fix: suggestComponent(need, names, `add ${need} to components, or remove it from needs`) }];
}

export function suggestComponent(name: string, known: string[], otherwise: string): string {
  const guess = similar(name, known);
  return guess ? `did you mean ${guess}?` : otherwise;
}

function checkSource(spec: ComponentSpec, path: Path): Problem[] {
  const [source, other] = COMPONENT_SOURCES.filter((key) => spec[key] !== undefined);
  const missing = (what: string, fix: string): Problem[] => [
    { code: 'key-missing', path, cause: `${dotted(path)} has no ${what}`, fix },
  ];
  if (!source) return missing('source', `add one of ${COMPONENT_SOURCES.join(', ')}`);
  if (source !== 'use' && !spec.name) return missing('name', 'add name: demo');

  const isEntryWithChart = ENTRIES[spec.use ?? '']?.chart !== undefined;
  const isChart = isEntryWithChart || source === 'chart';
  const isFetched = isEntryWithChart || (source === 'chart' && isPublished(spec));
  const unused = [
    ...(other ? [[other, `the component already has ${source}`]] : []),
    ...(source !== 'use' && spec.settings
      ? [['settings', 'only catalogue entries have settings; a chart has `values`']]
      : []),
    ...OF_PUBLISHED_CHARTS.filter((key) => !isFetched && spec[key]).map((key) => [
      key,
      'the component is not a chart from a repository',
      ...(source === 'chart' ? ["add the chart's `repository` or, for a chart in a folder, remove this key"] : []),
    ]),
    ...(['values', 'valuesFiles', 'secretValues'] as const)
      .filter((key) => !isChart && Object.keys(spec[key]).length > 0)
      .map((key) => [key, 'the component is not a chart']),
    ...(spec.repository && spec.chart?.startsWith('oci://') ? [['repository', 'the chart is an oci:// URL']] : []),
  ];
  return unused.map(([key = '', why, fix = 'remove it']) => ({
    code: 'key-unknown',
    path: [...path, key],
    part: 'key',
    cause: `${dotted([...path, key])} has no effect: ${why}`,
    fix,
  }));
}

/** The first dependency cycle, from a name back to itself. Empty if there is none. */
function cycleIn(components: Component[], names: string[], trail: string[] = [], acyclic = new Set()): string[] {
  for (const name of names.filter((each) => !acyclic.has(each))) {
    if (trail.includes(name)) return [...trail.slice(trail.indexOf(name)), name];
    const needs = components.find((each) => each.name === name)?.needs ?? [];
    const cycle = cycleIn(components, needs, [...trail, name], acyclic);
    if (cycle.length > 0) return cycle;
    acyclic.add(name);
  }
  return [];
}
