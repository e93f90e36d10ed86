import { tagOf } from '../../artifacts/source.ts';
import { watch } from '../../diagnosis/watch.ts';
import { NotYet } from '../../engine/finding.ts';
import { hashJson } from '../../engine/hash.ts';
import { succeeds } from '../../engine/lenient.ts';
import { diffLines } from '../../engine/setting-diff.ts';
import type { Step } from '../../engine/step.ts';
import { waitFor } from '../../engine/wait.ts';
import { type File, firstDrift, writeFiles } from '../../host/files.ts';
import { portOpensSoon } from '../../host/host.ts';
import { API_PROXY, type Component, manifestPath, PORTS, RECEIPTS } from '../../host/layout.ts';
import { sh } from '../../host/shell.ts';
import type { Clients, Desired, Recorded, Topology } from '../cluster.ts';
import { voters } from '../etcd/etcd.ts';
import { inLegacyOrder, legacyHash, matchesHash, type StoredHash } from '../legacy-hashes.ts';
import type { NodeFacts, NodeProfile } from '../node/facts.ts';
import type { Node } from '../node/node.ts';
import { describeRestarts } from '../restarts.ts';
import type { Settings } from '../settings.ts';
import { apiServerFiles } from './api-server.ts';
import { clusterConfiguration, extraArgs, kubeadmPhases, wantedFlags } from './configuration.ts';
import { extrasIn } from './manifest-extras.ts';
import { whileStopped } from './while-stopped.ts';

// The static pods that kubeadm writes. Launchway cannot know their text beforehand, so each gets a
// receipt (hashes of its inputs and its text), by which a plan tells whether it is edited or outdated.

/** The kubelet's pause before another restart is over a minute by then, and grows to five. */
const BACKED_OFF_RESTARTS = 3;
const START_SECONDS = 300;

const FLAG_KEYS = {
  etcd: 'etcd',
  'kube-apiserver': 'apiServer',
  'kube-controller-manager': 'controllerManager',
  'kube-scheduler': 'scheduler',
} as const;

/** The settings that affect one component, so that a change to another's does not restart it. */
function settingsFor(component: Component, settings: Settings): Settings {
  const none = { apiServer: {}, controllerManager: {}, scheduler: {}, etcd: {}, kubelet: {} };
  const flags = { ...none, [FLAG_KEYS[component]]: settings.flags[FLAG_KEYS[component]] };
  const withoutApi = { apiNames: [], oidc: undefined, audit: undefined };
  return { ...settings, flags, ...(component !== 'kube-apiserver' && withoutApi) };
}

function filesFor(component: Component, { settings }: Desired): File[] {
  return apiServerFiles(settingsFor(component, settings));
}

/**
 * The hash of what a manifest is generated from. etcd's bootstrap flags are left out, as they mean nothing once it has
 * data. So are, for etcd, the versions of Kubernetes and CoreDNS.
 */
export function receiptHashes(
  cluster: Desired & Recorded,
  node: Node,
  { traits }: NodeProfile,
  component: Component,
): StoredHash {
  const settings = settingsFor(component, cluster.settings);
  // Each component reads some of its keys only when it starts.
  const { issue } = cluster.stateHandle.state;
  const inputs = (render: Parameters<typeof clusterConfiguration>[2]): unknown[] => [
    {
      ...clusterConfiguration({ ...cluster, settings }, traits, render),
      ...(component === 'etcd' && { kubernetesVersion: undefined, dns: undefined }),
    },
    node.machine.address,
    ...apiServerFiles(settings),
    ...(issue ? [issue] : []),
  ];
  const legacy = inputs((flags, name) => {
    const has = name === 'kube-controller-manager' ? { ...settings.features, ...traits } : {};
    return extraArgs(inLegacyOrder(flags, settings.flags[FLAG_KEYS[name]], name === 'kube-apiserver' ? settings : has));
  });
  return { current: hashJson(inputs((flags) => flags)), legacy: legacyHash(legacy, 'receipt') };
}

/** Rewrites legacy receipts that are still right, and restarts nothing. After a failure they are still accepted. */
export async function migrateReceipts(
  cluster: Desired & Recorded,
  node: Node,
  components: readonly Component[],
  step: Step,
): Promise<void> {
  const facts = await node.cachedFacts(step);
  if (!facts) return;
  const edits = components.flatMap((name) => {
    const { current, legacy } = receiptHashes(cluster, node, facts, name);
    return facts.receipts.get(name)?.startsWith(legacy)
      ? sh`sed -i ${`s/^${legacy}/${current}/`} ${RECEIPTS}/${name}`
      : [];
  });
  if (edits.length === 0) return;
  await succeeds(node.changeOwn({ purpose: 'migrate manifest checksums', script: sh`${edits}` }, step));
}

/** Writes manifests, and restarts any of the components that has run on the node before. */
export async function startComponents(
  cluster: Desired & Topology & Recorded,
  node: Node,
  facts: NodeFacts,
  components: Component[],
  step: Step,
  etcdFlags?: Record<string, string>,
): Promise<void> {
  const phases = components.map((name) =>
    name === 'etcd' ? 'etcd local' : `control-plane ${name.replace('kube-', '')}`,
  );
  const receipts = components.map(
    (name) =>
      sh`echo ${receiptHashes(cluster, node, facts, name).current} "$(sha256sum <${manifestPath(name)} | cut -d' ' -f1)" >${RECEIPTS}/${name}`,
  );
  const generate = sh`
    mkdir -p ${RECEIPTS}
    ${writeFiles(components.flatMap((name) => filesFor(name, cluster)))}
    ${kubeadmPhases(cluster, node, facts, phases, etcdFlags)}
    ${receipts}`;
  const haveRun = components.filter((name) => facts.restarts.get(name) !== undefined);
  const stopped = [...haveRun, ...alsoStopped(cluster, haveRun)];
  const script = haveRun.length > 0 ? whileStopped(node, stopped, generate) : generate;
  await node.change({ purpose: `start ${components.join(', ')}`, script }, step);
}

/**
 * A kubelet starts no pod until its first calls to the API have ended. If a restart takes the whole API
 * away, they end at once only when refused: a server without etcd hangs, and a proxy's hang-up is retried.
 */
function alsoStopped(cluster: Topology & Recorded, restarting: Component[]): string[] {
  const { length } = voters(cluster);
  const endsApi =
    (restarting.includes('etcd') && length < 3) || (restarting.includes('kube-apiserver') && length === 1);
  return endsApi ? ['kube-apiserver', API_PROXY] : [];
}

/** For a plan: what `startComponents` restarts. */
export function restartsOf(cluster: Topology & Recorded, node: Node, components: Component[]): string | undefined {
  return describeRestarts([...components, ...alsoStopped(cluster, components)], node);
}

export function componentDrift(
  cluster: Desired & Recorded,
  node: Node,
  facts: NodeFacts,
  component: Component,
): string | undefined {
  const path = manifestPath(component);
  const checksum = facts.checksums.get(path);
  const [inputs, output] = facts.receipts.get(component)?.split(' ') ?? [];
  if (checksum === undefined) return `${path} is missing`;
  const [running, wanted] = [facts.versions.get(component), tagOf(cluster.source.imageNames[component])];
  if (running && running !== wanted) return `${component} ${running} -> ${wanted}`;
  if (checksum !== output) return `${path} differs`;
  const hashes = receiptHashes(cluster, node, facts, component);
  if (!matchesHash(inputs, hashes)) return `the settings or keys of ${component} have changed`;
  const fileDrift = firstDrift(filesFor(component, cluster), facts.checksums);
  if (fileDrift) return fileDrift;
  const isBackedOff = (facts.restarts.get(component) ?? 0) >= BACKED_OFF_RESTARTS;
  return isBackedOff && !facts.listening.has(PORTS[component]) ? `${component} is in CrashLoopBackOff` : undefined;
}

/** For a plan: the flags of a component that is to be restarted, as its manifest has them and as they are to be. */
export function flagDiff(cluster: Desired & Recorded, node: Node, facts: NodeFacts, component: Component): string[] {
  const manifest = facts.manifests[component];
  if (manifest === '' || !componentDrift(cluster, node, facts, component)) return [];
  const wanted = wantedFlags(cluster, facts.traits, component);
  const { extraArgs } = extrasIn(component, manifest, Object.keys(wanted));
  return diffLines(extraArgs, wanted, (name, value) => `${component} --${name}=${value}`);
}

/** Waits until a component listens and then until `responds` succeeds, or until its log tells why not. */
export async function awaitComponent<T>(
  { collector }: Clients,
  node: Node,
  component: Component,
  responds: () => Promise<T>,
  step: Step,
): Promise<T> {
  const { host } = node.machine;
  let listening = (await node.cachedFacts(step))?.listening.has(PORTS[component]) ?? false;
  return waitFor(step, {
    subject: node.name,
    awaited: component,
    seconds: START_SECONDS,
    intervalMs: 100,
    diagnose: watch(collector, { nodes: [node.name], parts: [`${component}/${node.name}`, 'quorum'] }),
    async probe() {
      listening ||= await portOpensSoon(host, PORTS[component], step);
      if (!listening) throw new NotYet(`nothing listens on port ${PORTS[component]} of ${node.name}`);
      return responds();
    },
  });
}
