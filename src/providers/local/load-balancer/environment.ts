import { readFile } from 'node:fs/promises';
import type { Settings } from './program/settings.ts';

/** For a container that runs the program, which the build bundles beside this file. */
export async function programEnvironment(settings: Settings): Promise<Record<string, string>> {
  return {
    PROGRAM: await readFile(new URL('program.cjs', import.meta.url), 'utf8'),
    SETTINGS: JSON.stringify(settings),
  };
}
