import { minorOf } from '../../config/versions.ts';
import { jsonOf } from '../../engine/lenient.ts';
import type { Resource } from '../../engine/resource.ts';
import { diffLines, type Flat, flattened } from '../../engine/setting-diff.ts';
import type { Step } from '../../engine/step.ts';
import { reissueReason } from '../../host/certificates.ts';
import { type File, firstDrift, sha256, writeFiles } from '../../host/files.ts';
import {
  API_PROXY,
  COMPONENTS,
  KUBELET_CERTIFICATE,
  KUBELET_HOME,
  NODE_ENDPOINT,
  PORTS,
  KUBELET_SERVING as SERVING,
  VIRTUAL_IP,
} from '../../host/layout.ts';
import { type Script, sh } from '../../host/shell.ts';
import { kubeconfigOf } from '../../kube/kubeconfig.ts';
import { isIn } from '../../state/lifecycle.ts';
import type { Desired, Recorded } from '../cluster.ts';
import { kubeletConfiguration } from '../control-plane/configuration.ts';
import { stopPods } from '../control-plane/while-stopped.ts';
import type { NodeUpdate } from '../lifecycle/rolling-update.ts';
import { issueClientCertificate, YEAR_MS } from '../pki/keys.ts';
import { issueMark, overlapFiles, trusted } from '../pki/trust.ts';
import { createOrRestart } from '../restarts.ts';
import { binDirectory, partPath } from './delivery/paths.ts';
import { type NodeFacts, unitDrift } from './facts.ts';
import {
  commonFiles,
  commonFlags,
  KUBELET_CONFIG,
  KUBELET_FLAGS,
  KUBELET_KUBECONFIG,
  KUBELET_UNIT,
} from './kubelet-files.ts';
import type { Node } from './node.ts';
import { reconfigureUnit } from './systemd-unit.ts';

/** A kubelet that was stopped between writing its self-signed certificate and the key refuses to start ever again. */
export const DROP_HALF_PAIR: Script = sh`[ -s ${SERVING.key} ] || rm -f ${SERVING.cert} ${SERVING.key}`;

/**
 * Starts and repairs a kubelet. A healthy one gets new versions, settings and certificates in a
 * rolling update. Its first certificate is issued here, so that no node waits for the API in order to join.
 */
export function kubelet(cluster: Desired & Recorded, node: Node): Resource<NodeFacts> {
  function drift(facts: NodeFacts): string | undefined {
    if (!hasUsableCertificate(cluster, facts)) return "the kubelet's certificate is missing, expired or untrusted";
    if (facts.checksums.has(SERVING.cert) && !facts.checksums.has(SERVING.key)) return `${SERVING.key} is missing`;
    if (isStock(cluster, facts)) return undefined;
    const files = kubeletFiles(cluster, node, facts, versionToKeep(cluster, facts));
    const canWait = isServing(facts) && changeDue(cluster, node, facts, files) !== undefined;
    return (canWait ? undefined : firstDrift(files, facts.checksums)) ?? unitDrift(facts, 'kubelet');
  }
  const details = (facts: NodeFacts): string[] => settingsDiff(cluster, node, facts, versionToKeep(cluster, facts));

  return {
    ...node.resource('kubelet', 'programs', 'images', 'pod-network', API_PROXY),
    async observe(step) {
      const facts = await node.facts(step);
      return facts.checksums.has(KUBELET_UNIT) || isStock(cluster, facts) ? facts : undefined;
    },
    diff: createOrRestart('start the kubelet', { drift, details, restarts: () => `kubelet on ${node.name}` }),
    // A kubelet that has run before may now start static pods, which outdates the facts.
    reconcile: (seen, step) =>
      setUpKubelet(cluster, node, step, seen && versionToKeep(cluster, seen), { keepsFacts: !seen }),
  };
}

type DueChange = Pick<NodeUpdate, 'reason' | 'drains' | 'details'>;

/** What a node's kubelet is to get in a rolling update, if anything. */
export function kubeletUpdate(cluster: Desired & Recorded, node: Node, facts: NodeFacts): DueChange | undefined {
  const due = reasonForUpdate(cluster, node, facts);
  return due && { ...due, details: settingsDiff(cluster, node, facts, cluster.pins.kubernetes) };
}

/** The kubelet's flags and KubeletConfiguration, as the node has them and as they are to be. */
function settingsOf(
  cluster: Desired & Recorded,
  node: Node,
  facts: NodeFacts,
  version: string,
): Record<'flags' | 'fields', [Flat, Flat]> {
  const flagsIn = (file: string): Flat =>
    Object.fromEntries(
      [...file.matchAll(/--([\w-]+)=(.*?)(?= --|"$)/gm)].map(([, name = '', value = '']) => [name, value]),
    );
  const live = jsonOf(facts.kubeletConfiguration);
  return {
    flags: [flagsIn(facts.kubeletFlags), flagsIn(flagsFile(cluster, node, facts).content)],
    fields: live ? [flattened(live), flattened(kubeletConfiguration(cluster, facts, version))] : [{}, {}],
  };
}

function settingsDiff(cluster: Desired & Recorded, node: Node, facts: NodeFacts, version: string): string[] {
  const { flags, fields } = settingsOf(cluster, node, facts, version);
  return [
    ...diffLines(...flags, (name, value) => `kubelet --${name}=${value}`),
    ...diffLines(...fields, (key, value) => `KubeletConfiguration ${key}: ${value}`),
  ];
}

/** As "max-pods 110 -> 200". */
function describeEdits([before, after]: [Flat, Flat]): string {
  return Object.keys({ ...before, ...after })
    .filter((key) => before[key] !== after[key] && key !== 'register-with-taints')
    .map((key) => `${key} ${before[key] ?? 'unset'} -> ${after[key] ?? 'unset'}`)
    .join(', ');
}

function reasonForUpdate(cluster: Desired & Recorded, node: Node, facts: NodeFacts): DueChange | undefined {
  const [running, wanted] = [facts.versions.get('kubelet'), cluster.pins.kubernetes];
  if (isStock(cluster, facts)) return { reason: `adopted kubelet -> Launchway's ${wanted}`, drains: true };
  if (running && running !== wanted) return { reason: `kubelet ${running} -> ${wanted}`, drains: true };
  return isServing(facts) ? changeDue(cluster, node, facts, kubeletFiles(cluster, node, facts, wanted)) : undefined;
}

function changeDue(cluster: Desired & Recorded, node: Node, facts: NodeFacts, files: File[]): DueChange | undefined {
  const { checksums, kubeletFlags } = facts;
  const { flags, fields } = settingsOf(cluster, node, facts, cluster.pins.kubernetes);
  // These count only when a node first registers.
  const withoutTaints = (text: string): string => text.trim().replace(/ --register-with-taints=[^ "]*/, '');
  if (kubeletFlags && withoutTaints(kubeletFlags) !== withoutTaints(flagsFile(cluster, node, facts).content)) {
    return { reason: describeEdits(flags) || "the kubelet's flags have changed", drains: true };
  }
  if (isOutdated(cluster, checksums)) return { reason: 'a new certificate for the kubelet', drains: false };
  const differs = files.some(
    ({ path, content }) => path === KUBELET_CONFIG && checksums.has(path) && checksums.get(path) !== sha256(content),
  );
  return differs ? { reason: describeEdits(fields) || `${KUBELET_CONFIG} differs`, drains: true } : undefined;
}

export async function setUpKubelet(
  cluster: Desired & Recorded,
  node: Node,
  step: Step,
  version = cluster.pins.kubernetes,
  options = { keepsFacts: false },
): Promise<void> {
  const facts = await node.facts(step);
  const script = await setUpScript(cluster, node, facts, kubeletFiles(cluster, node, facts, version), version);
  await reconfigureUnit(node, 'kubelet', script, step, options);
}

/** For a worker that joined by itself, and has flags of its own: what gives it a new certificate, if one is due. */
export async function renewKubelet(
  cluster: Desired & Recorded,
  node: Node,
  step: Step,
): Promise<((acting: Step) => Promise<void>) | undefined> {
  const facts = await node.facts(step);
  if (!isOutdated(cluster, facts.checksums)) return undefined;
  const version = versionToKeep(cluster, facts);
  const files = kubeletFiles(cluster, node, facts, version).filter(({ path }) => path !== KUBELET_FLAGS);
  const script = (): Promise<Script> => setUpScript(cluster, node, facts, files, version);
  return async (acting) => reconfigureUnit(node, 'kubelet', await script(), acting, { keepsFacts: false });
}

async function setUpScript(
  cluster: Recorded,
  node: Node,
  facts: NodeFacts,
  files: File[],
  version: string,
): Promise<Script> {
  const keepsCertificate = hasUsableCertificate(cluster, facts) && !isOutdated(cluster, facts.checksums);
  const certificate = keepsCertificate ? [] : [await newCertificate(cluster, node)];
  const stop = replacesStaticPods(cluster, facts, version)
    ? [stopPods(node, [...COMPONENTS, API_PROXY, VIRTUAL_IP])]
    : [];
  const link = sh`ln -sfn ${partPath('kubelet', version)} ${binDirectory(facts.traits)}/kubelet`;
  return sh`${[DROP_HALF_PAIR, ...certificate, ...stop, link, writeFiles(files)]}`;
}

/**
 * A kubelet takes a static pod's UID from a hash of its own Pod type, which changes from one minor to the next. The new
 * kubelet would start a second copy of each beside the first, which holds the port, and end that one up to a minute later.
 */
export function replacesStaticPods({ stateHandle }: Recorded, facts: NodeFacts, version: string): boolean {
  const { state } = stateHandle;
  const running = facts.versions.get('kubelet') ?? (isIn(state, 'adopted') ? state.upgradingFrom : undefined);
  return running !== undefined && minorOf(running) !== minorOf(version);
}

/** It still has the unit with which the cluster was adopted. */
function isStock({ stateHandle }: Recorded, { versions, activeUnits }: NodeFacts): boolean {
  return isIn(stateHandle.state, 'adopted') && !versions.has('kubelet') && activeUnits.has('kubelet');
}

function isServing(facts: NodeFacts): boolean {
  return facts.listening.has(PORTS.kubelet) && unitDrift(facts, 'kubelet') === undefined;
}

function isOutdated({ stateHandle }: Recorded, checksums: NodeFacts['checksums']): boolean {
  return firstDrift(issueMark(stateHandle.state, 'kubelet'), checksums) !== undefined;
}

function hasUsableCertificate({ stateHandle }: Recorded, { certificates }: NodeFacts): boolean {
  return !reissueReason(certificates.get(KUBELET_CERTIFICATE), trusted(stateHandle.state, 'cluster'));
}

/** A repair must not make a kubelet newer than the API servers, nor upgrade a node that has not been drained. */
function versionToKeep({ pins }: Desired, { versions, programs }: NodeFacts): string {
  const running = versions.get('kubelet');
  return running && programs.has(partPath('kubelet', running)) ? running : pins.kubernetes;
}

/** The kubelet renews its certificate by moving this link, and refuses to if it finds a file there. */
async function newCertificate({ stateHandle }: Recorded, node: Node): Promise<Script> {
  const identity = { user: `system:node:${node.name}`, group: 'system:nodes' };
  const { cert, key } = await issueClientCertificate(stateHandle.state.keys.cluster, identity, YEAR_MS);
  const path = `${KUBELET_HOME}/pki/kubelet-client-first.pem`;
  return sh`${writeFiles([{ path, content: cert + key }])}; ln -sfn ${path} ${KUBELET_CERTIFICATE}`;
}

function kubeletFiles(cluster: Desired & Recorded, node: Node, facts: NodeFacts, version: string): File[] {
  const { state } = cluster.stateHandle;
  const api = { name: state.name, endpoint: NODE_ENDPOINT, ca: trusted(state, 'cluster') };
  return [
    { path: KUBELET_KUBECONFIG, content: JSON.stringify(kubeconfigOf(api, node.name, KUBELET_CERTIFICATE), null, 2) },
    flagsFile(cluster, node, facts),
    ...overlapFiles(state, ['cluster']),
    ...commonFiles(cluster, facts, version),
  ];
}

function flagsFile(cluster: Desired, node: Node, { traits: { providerId } }: NodeFacts): File {
  const flags = [
    `--hostname-override=${node.name}`,
    `--node-ip=${node.machine.address}`,
    ...(providerId ? [`--provider-id=${providerId}`] : []),
    ...commonFlags(cluster, node.spec.taints),
  ];
  return { path: KUBELET_FLAGS, content: `KUBELET_KUBEADM_ARGS="${flags.join(' ')}"\n` };
}
