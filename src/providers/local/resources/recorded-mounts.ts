import { z } from 'zod';
import { jsonOf } from '../../../engine/lenient.ts';
import type { EngineObject } from '../engine/reports.ts';
import { LABELS } from '../ownership.ts';

const recorded = z.array(z.object({ host: z.string(), node: z.string() })).catch([]);

export function mountsOf({ labels }: EngineObject): z.output<typeof recorded> {
  return recorded.parse(jsonOf(labels[LABELS.mounts] ?? ''));
}

/** The paths in this container whose files are on the user's machine. */
export function mountedPaths(container: EngineObject | undefined): string[] {
  return container ? mountsOf(container).map(({ node }) => node) : [];
}
