import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { Document, isMap, isSeq, parseDocument, visit, type YAMLMap } from 'yaml';
import { makeFolder, replaceFile } from '../engine/disk.ts';
import { Failure, ignoreMissing } from '../engine/finding.ts';
import { type Kubeconfig, YAML_1_1 } from './kubeconfig.ts';

// Edits to the user's own kubeconfig files, which keep all else in them, comments too.

const SECTIONS = ['clusters', 'users', 'contexts'] as const;
type Section = (typeof SECTIONS)[number];

const listed = (): string[] => process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
const defaultPath = (): string => join(homedir(), '.kube', 'config');

async function read(path: string): Promise<Document> {
  const bytes = await readFile(path).catch(ignoreMissing);
  return parseDocument(bytes ? legacyHookDecode(bytes) : '', YAML_1_1);
}

function write(path: string, document: Document): Promise<void> {
  // Text that starts with a brace is read as JSON, and a flow mapping is not quite that.
  if (isMap(document.contents)) document.contents.flow = false;
  return replaceFile(path, document.toString(YAML_1_1), { mode: 0o600 });
}

/** Replaces entries of the same names, and returns the path of the file, which is the one that kubectl would add to. */
export async function mergeKubeconfig(config: Kubeconfig): Promise<string> {
  const path = listed().find((each) => existsSync(each)) ?? listed().at(-1) ?? defaultPath();
  const existing = await read(path);
  const document =
    existing.contents === null && existing.errors.length === 0 ? new Document(config, YAML_1_1) : existing;
  const refusal = new Failure({
    code: 'kubeconfig-unreadable',
    subject: path,
    cause: 'the file is not a valid kubeconfig, so it was left as it is',
    fix: 'repair the file, or print the kubeconfig without --merge',
  });
  if (document.errors.length > 0 || !isMap(document.contents)) throw refusal;

  for (const section of SECTIONS) {
    if (!document.get(section)) document.set(section, document.createNode([]));
    const list = document.get(section);
    if (!isSeq(list)) throw refusal;
    const names = config[section].map(({ name }): unknown => name);
    list.items = list.items.filter((item) => !isMap(item) || !names.includes(item.get('name')));
    for (const entry of config[section]) list.add(document.createNode(entry));
    list.flow = false;
  }
  document.set('current-context', config['current-context']);
  await makeFolder(dirname(path), 0o700);
  await write(path, document);
  return path;
}

/** What `kubeconfig --merge` has added for one cluster. */
export interface MergedEntry {
  name: string;
  /** Another cluster may have the same name. The entry is this one's if it has any of these values. */
  marks: string[];
}

/** A file that cannot be read or parsed is of no use to kubectl either, and is left out. */
export async function filesWith(entry: MergedEntry): Promise<string[]> {
  const paths = [...new Set([...listed(), defaultPath()])];
  const documents = await Promise.all(paths.map((path) => read(path).catch(() => undefined)));
  return paths.filter((_, at) => documents[at] && has(documents[at], entry));
}

function entriesOf(document: Document, section: Section): YAMLMap[] {
  const list = document.get(section);
  return isSeq(list) ? list.items.filter(isMap) : [];
}

function has(document: Document, { name, marks }: MergedEntry): boolean {
  if (document.errors.length > 0) return false;
  let isMarked = false;
  for (const entry of [...entriesOf(document, 'clusters'), ...entriesOf(document, 'users')]) {
    if (entry.get('name') !== name) continue;
    visit(entry, { Scalar: (_key, { value }) => void (isMarked ||= marks.some((mark) => mark === value)) });
  }
  return isMarked;
}

/** Removes the cluster, its contexts even if they were renamed, and the users that Launchway issued for it. */
export async function unmergeKubeconfig(path: string, entry: MergedEntry): Promise<void> {
  const document = await read(path);
  if (!has(document, entry)) return;
  const remove = (section: Section, isGone: (item: YAMLMap) => boolean): void => {
    const list = document.get(section);
    if (isSeq(list)) list.items = list.items.filter((item) => !isMap(item) || !isGone(item));
  };
  const isOfCluster = (context: YAMLMap): boolean => context.getIn(['context', 'cluster']) === entry.name;
  const current = entriesOf(document, 'contexts').find((each) => each.get('name') === document.get('current-context'));
  if (current && isOfCluster(current)) document.set('current-context', '');
  remove('contexts', isOfCluster);
  remove('clusters', (cluster) => cluster.get('name') === entry.name);
  remove('users', (user) => String(user.get('name')).split('@').at(-1) === entry.name);
  await write(path, document);
}
