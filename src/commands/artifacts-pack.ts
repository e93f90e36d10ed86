import { resolve } from 'node:path';
import { writeBundle } from '../artifacts/bundle/write.ts';
import { needsOf } from '../artifacts/needs.ts';
import { PARTS } from '../artifacts/source.ts';
import { machineKindOf, resolveArtifacts } from '../driver/artifacts.ts';
import { gatherComponents } from '../driver/component-artifacts.ts';
import type { Result } from '../engine/events.ts';
import { finding } from '../engine/finding.ts';
import { operate, usageError } from '../run/operate.ts';
import type { ArtifactOptions } from './artifacts.ts';

/** Packs the cluster's artifacts into one archive, for source `bundle`. */
export function artifactsPack(bundle: string, options: ArtifactOptions): Promise<Result & { bytes?: number }> {
  return operate({ command: 'artifacts pack' }, options, async (run) => {
    const artifacts = await resolveArtifacts(run);
    const { source } = artifacts;
    if (artifacts.pins.source === 'bundle') {
      const fix = 'pack from a cluster file with source `upstream` or `packages`';
      throw usageError('artifacts.source', 'the source is already a bundle', fix);
    }
    // With every part, so that any bundle also serves hosts.
    const needs = {
      ...needsOf(run.file.spec, machineKindOf(run), artifacts, options.architectures),
      parts: [...PARTS],
    };
    const components = await gatherComponents(run, artifacts);
    const bytes = await writeBundle(resolve(bundle), source, needs, run.step, components.needs).finally(() =>
      artifacts.pinChecksums(),
    );
    if (!needs.nodeRoot || source.nodeRoot) return { changes: 1, bytes, findings: components.warnings };
    const hostsOnly = {
      code: 'bundle-incomplete',
      subject: bundle,
      cause:
        "the bundle cannot be used on platform `local`: source `upstream` builds its node image from Debian's mirrors",
      fix: 'for `local`, pack from source `packages`',
    };
    return { changes: 1, bytes, findings: [finding(hostsOnly, 'warning'), ...components.warnings] };
  });
}
