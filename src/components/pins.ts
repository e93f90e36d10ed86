import gt from 'semver/functions/gt.js';
import valid from 'semver/functions/valid.js';
import type { ChartRequest, ComponentArtifacts } from '../artifacts/components/supply.ts';
import { type ComponentPins, readLock, writeLock } from '../config/lock-file.ts';
import { describeMove, type MovedPin, type Pins } from '../config/pins.ts';
import { readSecret } from '../config/secret.ts';
import { type Finding, finding } from '../engine/finding.ts';
import type { Resource } from '../engine/resource.ts';
import type { Step } from '../engine/step.ts';
import type { Component, PublishedChart } from './resolve.ts';

export type Pin = ComponentPins['charts'][string];

export const CHART_PINS_ID = 'lock-file/components';

export function requestOf(name: string, { chart, repository, version, checked, login }: PublishedChart): ChartRequest {
  const password = login && (() => readSecret(login.password, `the password of component ${name}`));
  return { name, chart, repository, version: version ?? checked, login: login && password && { ...login, password } };
}

/** The earlier pin is kept while the cluster file asks for the same chart and version. */
export async function pinOf(
  name: string,
  source: PublishedChart,
  earlier: Pin | undefined,
  artifacts: ComponentArtifacts,
  step: Step,
): Promise<Pin> {
  const from = [source.repository?.replace(/\/+$/, '') ?? [], source.chart].flat().join('/');
  const asked = source.version;
  if (earlier?.from === from && earlier.asked === asked) return earlier;
  // Moving to a mirror keeps the pinned version.
  const isMove = earlier && earlier.asked === asked && earlier.from.endsWith(`/${source.chart.replace(/.*\//, '')}`);
  const request = { ...requestOf(name, source), ...(isMove && { version: earlier.version }) };
  const { version, digest } = await artifacts.resolveChart(request, step);
  return { from, ...(asked !== undefined && { asked }), version, digest };
}

export function outdatedPinWarnings({ name, source }: Component, pin: Pin | undefined): Finding[] {
  const checked = source.type === 'published' ? source.checked : undefined;
  if (!pin || !checked || !valid(pin.version) || !gt(checked, pin.version)) return [];
  const cause = `the chart is pinned at ${pin.version}, and this version of Launchway was tested with ${checked}`;
  const fix = pin.asked ? "raise or remove the component's `version`" : `run \`launchway lock update ${name}\``;
  return [finding({ code: 'chart-outdated', subject: name, cause, fix }, 'warning')];
}

export function movedCharts(before: ComponentPins | undefined, after: ComponentPins | undefined): string[] {
  const names = new Set([...Object.keys(after?.charts ?? {}), ...Object.keys(before?.charts ?? {})]);
  const moves = [...names].flatMap((name): MovedPin[] => {
    const [from, to] = [before?.charts[name], after?.charts[name]];
    if (JSON.stringify(from) === JSON.stringify(to)) return [];
    const text = (pin: Pin | undefined): string | undefined =>
      pin && (from?.version === to?.version ? `${pin.version} (${pin.from}, ${pin.digest.slice(0, 19)})` : pin.version);
    return [{ name, from: text(from), to: text(to) }];
  });
  const helm = before?.helm === after?.helm ? [] : [{ name: 'helm', from: before?.helm, to: after?.helm }];
  const images = Object.keys({ ...after?.images, ...before?.images })
    .map((name) => ({ name, from: before?.images?.[name], to: after?.images?.[name] }))
    .filter(({ from, to }) => from !== to);
  return [...helm, ...moves, ...images].map(describeMove);
}

/** `pins` is for a lock file that is not there yet. */
export function chartPins(
  clusterFile: string,
  pins: Pins,
  components: ComponentPins | undefined,
  needs: string[],
): Resource<ComponentPins> {
  return {
    id: CHART_PINS_ID,
    needs,
    observe: async () => (await readLock(clusterFile))?.components,
    diff(seen) {
      const moves = movedCharts(seen, components);
      return moves.length > 0 ? { action: seen ? 'update' : 'create', reason: `pin ${moves.join('; ')}` } : undefined;
    },
    reconcile: async () =>
      writeLock(clusterFile, { pins, checksums: {}, ...(await readLock(clusterFile)), components }),
  };
}
