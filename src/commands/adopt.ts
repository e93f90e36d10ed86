import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import { Document } from 'yaml';
import { asDnsLabel } from '../config/fields.ts';
import { readLockFile, writeLockFile } from '../config/lock-file.ts';
import { hostsOf, nodesOf } from '../config/nodes.ts';
import type { Pins } from '../config/pins.ts';
import { LONGEST_NAME } from '../config/schema.ts';
import { editable, rewritten } from '../config/yaml/editing.ts';
import { readText } from '../config/yaml/yaml-source.ts';
import { settlePins } from '../driver/artifacts.ts';
import type { Run } from '../driver/run.ts';
import { replaceFile } from '../engine/disk.ts';
import { type Result, resultOf } from '../engine/events.ts';
import { Failure, type Finding, findingsOf } from '../engine/finding.ts';
import { allFinished } from '../engine/settle.ts';
import { type Step, substep } from '../engine/step.ts';
import type { Host } from '../host/host.ts';
import type { NodeObject } from '../kube/objects.ts';
import { Access } from '../kubeadm/control-plane/access.ts';
import { IDENTITY_KEY } from '../kubeadm/etcd/etcd.ts';
import { replicasOf } from '../kubeadm/fencing.ts';
import type { Infrastructure } from '../kubeadm/infrastructure.ts';
import { describeNodes, describeSettings, lossesOf, refusalsOf } from '../kubeadm/lifecycle/adopt/describe.ts';
import { type InApi, readApi, readDisk, unadoptable, withHandEdits } from '../kubeadm/lifecycle/adopt/discover.ts';
import { checksumOfFile, checksumOfNode, FIRST_ISSUE } from '../kubeadm/lifecycle/adopt/unchanged.ts';
import { OWN_LABELS } from '../kubeadm/lifecycle/stale-nodes.ts';
import { gatherFacts } from '../kubeadm/node/facts.ts';
import { stateKeptOn } from '../kubeadm/node/node-replica.ts';
import { secretsOf } from '../kubeadm/pki/trust.ts';
import { countNodeCidrs, nodeCidrAt } from '../net/address.ts';
import { seedForAdoption } from '../providers/index.ts';
import { parseClusterFile } from '../run/cluster-file.ts';
import { openKubeadm } from '../run/drivers.ts';
import { type Options, operate } from '../run/operate.ts';
import { isKubeadmState, parseState, STATE_FORMAT_VERSION, type State } from '../state/state.ts';

export interface AdoptOptions extends Options {
  /** A control plane, as [user@]address, for when there is no cluster file. */
  host?: string;
  source?: string;
}

export async function adopt(options: AdoptOptions): Promise<Result & { nodes?: string[] }> {
  const { file = 'cluster.yaml', host } = options;
  try {
    if (host !== undefined) await writeSeed(file, host);
  } catch (error) {
    const result = resultOf('adopt', { findings: findingsOf(error, file) });
    options.onEvent?.(result);
    return result;
  }
  const result = await operate({ command: 'adopt', checkPaths: true }, options, (run) =>
    substep(run.step, 'adopt', 'read the cluster', (step) => adoptCluster({ ...run, step }, options.source)),
  );
  // So that the same command can be run again.
  if (!result.ok && host !== undefined) await rm(file);
  return result;
}

async function writeSeed(file: string, host: string): Promise<void> {
  if (existsSync(file)) {
    const fix = 'leave out the host to use this file, or name another with -f';
    throw new Failure({ code: 'usage', subject: file, cause: 'the file already exists', fix });
  }
  const [address = '', user] = host.split('@').reverse();
  const name = asDnsLabel(basename(dirname(resolve(file))), LONGEST_NAME) || 'adopted';
  const seed = { apiVersion: 'launchway/v1', kind: 'Cluster', name, ...seedForAdoption(address, user) };
  await writeFile(file, new Document(seed).toString(), { flag: 'wx' });
}

async function rediscover(run: Run, platform: Infrastructure): ReturnType<NonNullable<Infrastructure['rediscover']>> {
  if (platform.rediscover) return platform.rediscover(run.step);
  const fix = 'restore the state, or restore a backup with `launchway etcd restore`';
  throw unadoptable('platform.type', 'on this platform the SSH key is only in the state', fix);
}

/** The state is written last, and everything before that is idempotent. */
async function adoptCluster(
  seeded: Run,
  source: string | undefined,
): Promise<{ changes: number; nodes: string[]; findings: Finding[] }> {
  const { store, step } = seeded;
  const seededDriver = await openKubeadm(seeded);
  const writer = await seeded.lock();
  if (await store.read()) {
    const fix = 'run `launchway plan`, or `launchway state pull` if the state is out of date';
    throw unadoptable(store.location, 'Launchway already has state for this cluster', fix);
  }
  const { entrance } = await rediscover(seeded, await seededDriver.infrastructure(undefined));
  const { keys, owner, issue, isRotating, manifests } = await readDisk(entrance, step);
  for (const secret of secretsOf({ keys })) seeded.redactor.learn(secret);
  if (owner && owner.name !== seeded.file.spec.name) {
    const fix = `set name: ${owner.name} in the cluster file`;
    throw unadoptable('name', `Launchway created this cluster as ${owner.name}`, fix);
  }
  if (isRotating) {
    const cause = 'a CA rotation is unfinished, and only the state has both sets of keys';
    throw unadoptable(entrance.name, cause, 'run `launchway state pull`, or put the state back');
  }
  const access = new Access({ keys }, [entrance]);
  seeded.atEnd(() => access.close());
  const etcd = access.etcd([entrance]);
  const api = await readApi(access.kube, step).then((found) => (owner ? found : withHandEdits(found, manifests)));
  const refusals = owner ? [] : refusalsOf(api, await etcd.members(step));
  if (refusals.length > 0) throw new Failure(...refusals);

  const { run, text } = await withDescription(seeded, api, owner === undefined, source);
  const { spec, path } = run.file;
  const driver = await openKubeadm(run);
  const infrastructure = await driver.infrastructure(undefined);
  const [identity, { version = '' }, { record }] = await Promise.all([
    etcd.get(IDENTITY_KEY, step),
    etcd.status(step),
    rediscover(run, infrastructure),
  ]);
  const pins = await pinsOf(run, api, version);
  const { addOns, banned, components, settings } = owner ? await keptState(entrance, step) : {};
  const state: State = {
    formatVersion: STATE_FORMAT_VERSION,
    name: spec.name,
    uid: owner?.uid ?? api.uid,
    pins: { ...withEtcd(pins, version), kubernetes: api.kubeadm.kubernetesVersion.replace(/^v/, '') },
    nodes: slotsOf(run, api.nodes, pins),
    platform: record,
    keys,
    etcdIdentity: identity ?? randomUUID(),
    issue: owner ? issue : FIRST_ISSUE,
    addOns,
    banned,
    components,
    settings,
  };
  const names = Object.keys(state.nodes);
  const stockNodes = owner ? [] : names;
  const facts = await allFinished(
    stockNodes.map(async (name) => [name, await gatherFacts(infrastructure.machine(state, name), step)] as const),
  );
  const found = Object.fromEntries(facts.map(([name, each]) => [name, checksumOfNode(each)]));
  if (!owner) state.adopted = { asked: checksumOfFile(spec, pins), found };
  parseState(JSON.stringify(state), entrance.name);

  const replicas = replicasOf({ run, platform: driver.platform, infrastructure, state }, state, names);
  await run.fence.check(undefined, replicas, step);
  state.protect = run.fence.revision?.protect || spec.protect || undefined;

  if (!identity) await etcd.put(IDENTITY_KEY, state.etcdIdentity ?? '', step);
  await allFinished(names.map(async (name) => infrastructure.claim?.(state, name, step)));
  await replaceFile(path, text);
  await writeLockFile(path, pins);
  await writer.write(state);
  await run.fence.publish();
  const flags = Object.fromEntries(facts.map(([name, { kubeletFlags }]) => [name, kubeletFlags]));
  return { changes: 1, nodes: names, findings: owner ? [] : lossesOf(api, flags) };
}

/** The control plane's copy of the state, for what cannot be rediscovered. */
async function keptState(controlPlane: Host, step: Step): Promise<Partial<State>> {
  const text = await stateKeptOn(controlPlane, step);
  const kept = text === '' ? undefined : parseState(text, controlPlane.name);
  return kept && isKubeadmState(kept) ? kept : {};
}

/** The run as it will be once the file has been written, which is checked as any other would be. */
async function withDescription(
  run: Run,
  api: InApi,
  isStock: boolean,
  source: string | undefined,
): Promise<{ run: Run; text: string }> {
  const { path, spec } = run.file;
  const before = await readText(path);
  const document = editable(before);
  const untouched = document.toString();
  // One that was joined by hand is not Launchway's to manage.
  const nodes = api.nodes.filter(({ metadata }) => isStock || metadata.annotations?.[OWN_LABELS] !== undefined);
  if (hostsOf(spec).length > 0) describeNodes(document, spec, nodes);
  if (isStock || !(await readLockFile(path))) describeSettings(document, api, isStock);
  if (source) document.setIn(['artifacts', 'source'], source);
  const text = document.toString() === untouched ? before : rewritten(document, before);
  return { run: { ...run, file: { path, spec: parseClusterFile(path, text, { checkPaths: true }) } }, text };
}

/** The etcd that runs may be newer than the one that Launchway would pin. Debian's suites have only their own. */
async function pinsOf(run: Run, api: InApi, etcd: string): Promise<Pins> {
  const locked = await readLockFile(run.file.path);
  const { pins } = await settlePins(run, locked ?? { kubernetes: api.kubeadm.kubernetesVersion.replace(/^v/, '') });
  return locked || pins.packages ? pins : withEtcd(pins, etcd);
}

function withEtcd(pins: Pins, etcd: string): Pins {
  const { packages, upstream } = pins;
  if (packages) return { ...pins, packages: { ...packages, etcd } };
  return upstream && upstream.etcd.split('-')[0] !== etcd
    ? { ...pins, upstream: { ...upstream, etcd: `${etcd}-0` } }
    : pins;
}

/** A node's slot is the index of its pod CIDR. A node without one takes a free slot. */
function slotsOf({ file }: Run, objects: NodeObject[], { network: { podCidr } }: Pins): State['nodes'] {
  const ranges = Array.from({ length: countNodeCidrs(podCidr) }, (_, slot) => nodeCidrAt(podCidr, slot));
  const free = [...ranges.keys()].filter((slot) => !objects.some(({ spec }) => spec.podCIDR === ranges[slot]));
  const members = nodesOf(file.spec).flatMap(({ name, role }): [string, State['nodes'][string]][] => {
    const object = objects.find(({ metadata }) => metadata.name === name);
    const slot = ranges.indexOf(object?.spec.podCIDR ?? '');
    return object ? [[name, { role, slot: slot >= 0 ? slot : (free.shift() ?? 0) }]] : [];
  });
  return Object.fromEntries(members);
}
