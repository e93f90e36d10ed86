import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { parseAllDocuments, stringify, type Tags } from 'yaml';
import { z } from 'zod';
import { Failure } from '../engine/finding.ts';
import type { KubeObject } from '../kube/objects.ts';

const MAX_BYTES = 32 * 1024 * 1024;

/** YAML as kubectl and Helm read it: version 1.1, but dates and base 60 numbers stay strings. */
export const KUBERNETES_YAML = {
  version: '1.1',
  uniqueKeys: false,
  logLevel: 'silent',
  customTags: (tags: Tags): Tags => tags.flatMap(asInGo),
} as const;

function asInGo(tag: Tags[number]): Tags {
  if (typeof tag === 'string' || tag.collection !== undefined || !tag.test) return [tag];
  if (tag.tag.endsWith(':timestamp') || tag.format === 'TIME') return [];
  // In strict YAML 1.1, "." and "e2" are numbers.
  const isTooWide = tag.test.test('.') || tag.test.test('e2');
  return [isTooWide ? { ...tag, test: new RegExp(`^(?=[-+]?\\.?\\d)${tag.test.source}`) } : tag];
}

const object = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string().min(1) }),
});
const list = z.object({ kind: z.string().endsWith('List'), items: z.array(z.unknown()) });

/** `subject` names the text in errors. Hooks may have no name, and are then left out if `isLenient`. */
export function parseObjects(text: string, subject: string, isLenient = false): KubeObject[] {
  const refuse = (cause: string, fix: string): never => {
    throw new Failure({ code: 'yaml-invalid', subject, cause, fix });
  };
  return parseAllDocuments(text, KUBERNETES_YAML).flatMap((document, index) => {
    const [error] = document.errors;
    if (error) refuse(error.message.split('\n', 1)[0]?.replace(/:$/, '') ?? '', 'correct the YAML syntax');
    const value: unknown = document.toJS();
    return (list.safeParse(value).data?.items ?? [value]).flatMap((item) => {
      if (object.safeParse(item).success) return item as KubeObject;
      if (item === null || isLenient) return [];
      return refuse(
        `document ${index + 1} lacks apiVersion, kind or metadata.name`,
        'keep only Kubernetes objects there; for a kustomization, use `kustomize`',
      );
    });
  });
}

/** A file, or the YAML and JSON files of a folder and all below it. */
export async function readManifests(path: string): Promise<KubeObject[]> {
  const names = (await stat(path)).isDirectory() ? await readdir(path, { recursive: true }) : [''];
  const files = names.filter((name) => name === '' || (/\.(ya?ml|json)$/i.test(name) && !/(^|\/)\./.test(name)));
  const objects: KubeObject[] = [];
  for (const file of files.sort().map((name) => join(path, name))) {
    if ((await stat(file)).size > MAX_BYTES) {
      const cause = `the file is larger than the limit of ${MAX_BYTES / 1024 / 1024} MiB`;
      throw new Failure({
        code: 'file-too-large',
        subject: file,
        cause,
        fix: 'split the file, or move it out of the manifests folder',
      });
    }
    objects.push(...parseObjects(legacyHookDecode(await readFile(file), 'utf-8'), file));
  }
  if (objects.length > 0) return objects;
  // Otherwise a wrong path would uninstall everything.
  const fix = 'correct the path, or remove the component from the cluster file';
  throw new Failure({
    code: 'value-invalid',
    subject: path,
    cause: 'the file or folder has no Kubernetes objects',
    fix,
  });
}

export function yamlOf(value: unknown): string {
  return stringify(value, {
    version: '1.1',
    compat: 'core',
    lineWidth: 0,
    aliasDuplicateObjects: false,
    sortMapEntries: true,
  });
}

export function streamOf(objects: KubeObject[]): string {
  return objects.map((each) => `---\n${yamlOf(each)}`).join('');
}

export function titleOf({ kind, metadata }: KubeObject): string {
  return `${kind} ${metadata.name}`;
}

export const CRDS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';

export function isCrd({ kind }: KubeObject): boolean {
  return kind === 'CustomResourceDefinition';
}

/** Those of `objects` that are not among `others`, in a release whose namespace is `namespace`. */
export function subtract(objects: KubeObject[], others: KubeObject[], namespace: string): KubeObject[] {
  const keyOf = ({ apiVersion, kind, metadata }: KubeObject): string =>
    [apiVersion.replace(/[^/]*$/, ''), kind, metadata.namespace || namespace, metadata.name].join(' ');
  const seen = new Set(others.map(keyOf));
  return objects.filter((each) => !seen.has(keyOf(each)) && seen.add(keyOf(each)));
}

/** The same object in another list. */
export function findSame(one: KubeObject, others: KubeObject[], namespace: string): KubeObject | undefined {
  return others.find((other) => subtract([other], [one], namespace).length === 0);
}

/** A collection's path, limited to the objects that have all these labels. */
export function withLabels(collection: string, labels: object): string {
  const pairs = Object.entries(labels).map((pair) => pair.join('='));
  return `${collection}?labelSelector=${encodeURIComponent(pairs.join())}`;
}
