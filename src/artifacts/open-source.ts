import type { Pins } from '../config/pins.ts';
import { Failure } from '../engine/finding.ts';
import type { Cache } from './cache.ts';
import { packagesSource } from './packages/source.ts';
import type { Source } from './source.ts';

export function openSource(pins: Pins, cache: Cache): Source {
  if (pins.source === 'packages' && pins.packages) return packagesSource(pins.kubernetes, pins.packages, cache);
  throw new Failure({
    code: 'source-unavailable',
    subject: 'artifacts.source',
    cause: `source ${pins.source} is not available in this version`,
    fix: 'set `artifacts: { source: packages }`, which needs Linux, mmdebstrap and micromamba',
  });
}
