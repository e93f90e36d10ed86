import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { tryOrUndefined } from '../engine/lenient.ts';
import { dotted, type Problem } from './explain.ts';
import { isPublished } from './sections/components.ts';
import type { Path } from './yaml/yaml-source.ts';

/** The keys whose values are paths, at any depth. */
const PATH_KEYS =
  /(^artifacts\.(bundle|images\[\d+\])|File|\.file|\.(values|snippet)Files\[\d+\]|^platform\.(kubeconfig|mounts\[\d+\]\.host))$/;
/** These may be folders too. */
const SOURCE_KEYS = /^components\[\d+\]\.(chart|manifests|kustomize)$/;
const MOUNT_KEYS = /^platform\.mounts\[/;
/** Mappings whose keys are the user's own. */
const FREE_FORM = /(^kubernetes|\.labels|\.tags|\.statements|\.values)$/;

interface Located {
  at: Path;
  file: string;
}

/** Makes every path in a cluster file's value absolute, in place, and lists them. */
export function locatePaths(value: unknown, clusterFile: string, parent: Path = []): Located[] {
  if (typeof value !== 'object' || value === null || FREE_FORM.test(dotted(parent))) return [];
  return Object.entries(value).flatMap(([key, child]: [string, unknown]) => {
    const at = [...parent, Array.isArray(value) ? Number(key) : key];
    const isPath = PATH_KEYS.test(dotted(at)) || (SOURCE_KEYS.test(dotted(at)) && !isPublished(value));
    if (typeof child !== 'string' || child === '' || !isPath) {
      return locatePaths(child, clusterFile, at);
    }
    const file = resolve(dirname(clusterFile), child.replace(/^~(?=$|\/)/, homedir));
    Reflect.set(value, key, file);
    return { at, file };
  });
}

/** Secret files are not checked until they are read: a machine that only validates need not have them. */
export function missingFiles(paths: Located[]): Problem[] {
  const mayBeFolder = (at: Path): boolean => [SOURCE_KEYS, MOUNT_KEYS].some((keys) => keys.test(dotted(at)));
  return paths
    .filter(({ at, file }) => at.at(-1) !== 'file' && !(mayBeFolder(at) ? existsSync(file) : isFile(file)))
    .map(({ at, file }) => ({
      code: 'path-missing',
      path: at,
      cause: `there is no file ${mayBeFolder(at) ? 'or folder ' : ''}at ${file}`,
      fix: `correct the path, which is relative to this file${at.at(-1) === 'chart' ? '; a published chart needs its `repository`' : ''}`,
    }));
}

function isFile(path: string): boolean {
  return tryOrUndefined(() => !statSync(path).isDirectory()) ?? false;
}
