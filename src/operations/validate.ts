import { checkPins, readLockFile } from '../config/lock-file.ts';
import { resolvePins } from '../config/pins.ts';
import type { Result } from '../engine/events.ts';
import { type Options, operate } from './operate.ts';

/** Checks the cluster file and its lock file, and reaches for nothing else. */
export function validate(options: Options): Promise<Result> {
  return operate({ command: 'validate', checkPaths: true }, options, async ({ file }) => {
    checkPins(file, resolvePins(file.spec, await readLockFile(file.path)));
    return {};
  });
}
