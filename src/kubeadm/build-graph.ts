import { randomUUID } from 'node:crypto';
import { dirname } from 'node:path';
import type { ReleaseTarget } from '../components/release-target.ts';
import { lockFile, readLock } from '../config/lock-file.ts';
import { withVersionsOf } from '../config/pins.ts';
import { EVERYTHING } from '../diagnosis/collect/collector.ts';
import { watch } from '../diagnosis/watch.ts';
import type { Artifacts } from '../driver/artifacts.ts';
import { editsSince } from '../driver/edits.ts';
import { askedFor, type ResourceGraph, summaryOf } from '../driver/graph.ts';
import { namedNodes, type Run } from '../driver/run.ts';
import { assertSamePlatform, readState } from '../driver/state.ts';
import { Failure } from '../engine/finding.ts';
import type { Step } from '../engine/step.ts';
import type { Kernel } from '../host/kernel.ts';
import { quote } from '../host/shell.ts';
import { awaitsTakeover, blockerOf, isIn, type Operation } from '../state/lifecycle.ts';
import { stateFolder } from '../state/local-store.ts';
import { protectionOf, STATE_FORMAT_VERSION, type State } from '../state/state.ts';
import { keepUpgradeBackup, upgradeBackupOf } from '../state/upgrade-backups.ts';
import { chooseAddOns } from './add-ons/choose.ts';
import { assemble } from './assemble.ts';
import { type Cluster, namesOf } from './cluster.ts';
import { clusterFactsOf } from './cluster-facts.ts';
import { Connection } from './connection.ts';
import type { Restoration } from './etcd/restore.ts';
import { checkReplicas, replicasOf, withAdmission } from './fencing.ts';
import { assignSlots, identity } from './identity.ts';
import type { Infrastructure, KubeadmPlatform, MachineOptions } from './infrastructure.ts';
import { takeoverWarning } from './lifecycle/adopt/unchanged.ts';
import { withKubeProxyMode } from './network/kube-proxy-mode.ts';
import { generateKeys } from './pki/keys.ts';
import { expiringCas } from './pki/rotation.ts';
import { focusOf, LIMITS, withKubernetes } from './resources.ts';

export interface KubeadmGraph extends ResourceGraph {
  connection: Connection;
  cluster: Cluster;
  /** An adopted cluster with no reason for a takeover yet. Its only resource is its state. */
  isUnchanged?: true;
}

/** What a day-2 command asks for, besides what the file does. */
export interface Overrides extends MachineOptions {
  amend?: (stored: State | undefined) => State | Promise<State>;
  restoration?: Restoration;
}

export function openInfrastructure(
  { file, store, askSecret, atEnd, step }: Run,
  platform: KubeadmPlatform,
  stored: State | undefined,
  options: MachineOptions & { artifacts?: Artifacts } = {},
): Promise<Infrastructure> {
  const folders = { file: dirname(file.path), state: stateFolder(file) };
  const context = { ...options, spec: file.spec, stored, stateLocation: store.location, folders, askSecret, atEnd };
  return platform.connect(context, step);
}

export function refuseWhileRestoring(operation: Operation, state: State | undefined): void {
  if (blockerOf(operation, state) !== 'restoring') return;
  const fix = `finish the restore: launchway etcd restore ${quote(state?.restoring ?? '')}`;
  throw new Failure({ code: 'restore-unfinished', subject: 'etcd', cause: 'an earlier restore was interrupted', fix });
}

/** The cluster that the file asks for, without its components. Throws if preflight fails. */
export async function buildGraph(
  run: Run,
  platform: KubeadmPlatform,
  artifacts: Artifacts,
  { amend, restoration, ...options }: Overrides = {},
): Promise<KubeadmGraph> {
  const { file, store, step } = run;
  const kept = await readState<State>(run);
  const stored = (await amend?.(kept)) ?? kept;
  if (stored) assertSamePlatform(file.spec, stored);
  refuseWhileRestoring(restoration ? 'restore' : 'apply', stored);
  const infrastructure = await openInfrastructure(run, platform, stored, { ...options, artifacts });
  const { cloud } = infrastructure;

  const pinned = (await cloud?.pin(artifacts.pins, step)) ?? artifacts.pins;
  const kernels = (): Promise<Kernel[]> | undefined => infrastructure.kernels?.(step);
  const pins = await withKubeProxyMode(pinned, file.spec, stored, kernels);
  const { addOns, notices } = await chooseAddOns(run, artifacts, stored, kernels);
  // New keys are kept only if preflight finds no node that could hold others.
  const [record, keys] = await Promise.all([infrastructure.decide(pins.network, step), stored?.keys ?? generateKeys()]);
  const nodes = namedNodes(run);
  const state: State = {
    ...stored,
    formatVersion: STATE_FORMAT_VERSION,
    name: file.spec.name,
    uid: stored?.uid ?? randomUUID(),
    pins: stored && isIn(stored, 'running') ? withVersionsOf(stored.pins, pins) : pins,
    nodes: assignSlots(nodes, stored, (node) => platform.record.isUntouched?.(record, node) ?? false),
    platform: record,
    keys,
    addOns,
    protect: protectionOf(file.spec, stored),
  };
  const connection = new Connection(run, platform, infrastructure, state);
  const known = kept ?? stored;
  const replicas = known ? replicasOf(connection, known, namesOf(nodes)) : [];
  const checking = checkReplicas(run, kept, replicas, known);
  const [cluster, found] = await Promise.all([
    assemble(connection, { ...artifacts, pins }),
    infrastructure.preflight(state, step),
    checking,
    // A state that is behind explains whatever else is found, so its refusal wins.
  ]).finally(() => checking);
  if (!kept) state.protect = protectionOf(file.spec, run.fence.revision ?? stored);
  const findings = [...found, ...expiringCas(state)];
  const errors = findings.filter(({ severity }) => severity === 'error');
  const warnings = findings.filter(({ severity }) => severity === 'warning');
  if (errors.length > 0) throw new Failure(...errors, ...warnings);

  const archives = cluster.userArchives.map(({ sha256 }) => sha256);
  const runningVersion = isIn(state, 'running') ? (state.upgradingFrom ?? state.pins.kubernetes) : undefined;
  const graph = {
    connection,
    cluster,
    desired: [askedFor(file.spec, archives), pins],
    warnings,
    about: summaryOf(run, artifacts, runningVersion),
    edits: editsSince(run, state),
    limits: { ...LIMITS, ...infrastructure.limits },
    diagnose: (id: string) => (cloud?.isOwn(id) ? undefined : watch(cluster.collector, focusOf(id, cluster))),
    collect: (asking: Step) => cluster.collector.collect(EVERYTHING, asking),
    async cloudFaults(id: string, asking: Step) {
      const faults = cloud && !cloud.isOwn(id) ? await infrastructure.faults(connection.state, asking) : [];
      return faults.filter(({ code }) => cloud?.networkFaults.includes(code));
    },
  };
  if (awaitsTakeover(state) && !amend) {
    const takeover = await takeoverWarning(file.spec, cluster, step);
    if (!takeover) return { ...graph, resources: [identity(store, cluster)], isUnchanged: true };
    warnings.push(takeover);
  }
  const base = [
    lockFile(file.path, pins),
    identity(store, cluster, notices),
    ...withAdmission(run, infrastructure, cluster),
  ];
  return {
    ...graph,
    resources: withKubernetes(cluster, base, (acting) => backUpForUpgrade(connection, acting), restoration),
  };
}

async function backUpForUpgrade(connection: Connection, step: Step): Promise<string> {
  const { file } = connection.run;
  await keepUpgradeBackup(file);
  const { takeBackup } = await import('./etcd/backup.ts');
  return (await takeBackup(connection, upgradeBackupOf(file), { force: true }, step)).location;
}

export async function releaseTargetOf({ connection, cluster }: KubeadmGraph): Promise<ReleaseTarget> {
  const { run, platform, state } = connection;
  const facts = clusterFactsOf(platform, run.file.spec, cluster.pins, state);
  return (await import('./release-target.ts')).kubeadmTarget(cluster, facts, run);
}

export async function withComponents(graph: KubeadmGraph, artifacts: Artifacts): Promise<KubeadmGraph> {
  const { run, state, access } = graph.connection;
  const choice = { isRunning: isIn(state, 'running'), lockNeeds: ['lock-file'] };
  // The lock file still has pins after `component delete`, or `destroy`, has taken the last one away.
  const isConcerned =
    artifacts.components.length > 0 || state.components?.length || (await readLock(run.file.path))?.components;
  // After `adopt` or `etcd restore`, only the cluster may know of a release.
  const hasReleases = async (): Promise<boolean> => {
    const { allReleases } = await import('../components/inventory.ts');
    return (await allReleases({ kube: access.kube, uid: state.uid, inventory: { entries: [] } }, run.step)).length > 0;
  };
  if (graph.isUnchanged || !(isConcerned || (choice.isRunning && (await hasReleases())))) return graph;
  const [{ planComponents }, target] = await Promise.all([
    import('../driver/component-plan.ts'),
    releaseTargetOf(graph),
  ]);
  const { resources, desired, warnings } = await planComponents(run, artifacts, target, choice);
  return {
    ...graph,
    resources: [...graph.resources, ...resources],
    desired: [graph.desired, desired],
    warnings: [...graph.warnings, ...warnings],
  };
}
