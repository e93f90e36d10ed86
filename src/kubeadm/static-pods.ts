import { watchNode } from '../diagnosis/node-rules.ts';
import { NotYet } from '../engine/finding.ts';
import type { Step } from '../engine/step.ts';
import { waitFor } from '../engine/wait.ts';
import { sha256 } from '../host/files.ts';
import { portOpensSoon } from '../host/host.ts';
import { type Script, sh } from '../host/shell.ts';
import type { Cluster } from './cluster.ts';
import { clusterConfiguration, kubeadmPhases } from './configuration.ts';
import { ETCD_DATA, manifestPath, PORTS, RECEIPTS } from './layout.ts';
import type { Node } from './node.ts';
import type { Survey } from './survey.ts';
import { whileStopped } from './while-stopped.ts';

// The static pods that kubeadm writes. Launchway cannot know their text beforehand, so each gets a
// receipt, by which a plan can tell a manifest that is current from one edited or outdated.

export type Component = 'etcd' | 'kube-apiserver' | 'kube-controller-manager' | 'kube-scheduler';

/** The kubelet's pause before another restart is over a minute by then, and grows to five. */
const BACKED_OFF_RESTARTS = 3;
const START_SECONDS = 300;

/** etcd's founding flags are left out: they mean nothing once it has data. */
function inputsOf(cluster: Cluster, node: Node): string {
  return sha256(JSON.stringify([clusterConfiguration(cluster), node.machine.address]));
}

/** Writes manifests, and starts afresh any of the components that has run on the node before. */
export async function startComponents(
  cluster: Cluster,
  node: Node,
  components: Component[],
  step: Step,
  etcdFlags?: Record<string, string>,
): Promise<void> {
  const phases = components.map((name) =>
    name === 'etcd' ? 'etcd local' : `control-plane ${name.replace('kube-', '')}`,
  );
  const receipts = components.map(
    (name) =>
      sh`echo ${inputsOf(cluster, node)} "$(sha256sum <${manifestPath(name)} | cut -d' ' -f1)" >${RECEIPTS}/${name}`,
  );
  const generate = sh`
    mkdir -p ${RECEIPTS}
    ${kubeadmPhases(cluster, node, phases, etcdFlags)}
    ${receipts}`;
  const { restarts } = await node.survey(step);
  const haveRun = components.filter((name) => restarts.get(name) !== undefined);
  const script = haveRun.length > 0 ? whileStopped(node, haveRun, generate) : generate;
  await node.change({ purpose: `start ${components.join(', ')}`, script }, step);
}

export function componentDrift(cluster: Cluster, node: Node, survey: Survey, component: Component): string | undefined {
  const path = manifestPath(component);
  const checksum = survey.checksums.get(path);
  const [inputs, output] = survey.receipts.get(component)?.split(' ') ?? [];
  if (checksum === undefined) return `${path} is missing`;
  if (checksum !== output) return `${path} differs`;
  if (inputs !== inputsOf(cluster, node)) return `the settings of ${component} have changed`;
  const isBackedOff = (survey.restarts.get(component) ?? 0) >= BACKED_OFF_RESTARTS;
  return isBackedOff && !survey.listening.has(PORTS[component]) ? `${component} keeps exiting` : undefined;
}

/** Waits until a component listens and then until `answers` does, or until its log tells why not. */
export async function awaitComponent<T>(
  node: Node,
  component: Component,
  answers: () => Promise<T>,
  step: Step,
): Promise<T> {
  const { host } = node.machine;
  let listening = (await node.survey(step)).listening.has(PORTS[component]);
  return waitFor(step, {
    subject: node.name,
    awaited: component,
    seconds: START_SECONDS,
    diagnose: watchNode(host, component === 'kube-apiserver' ? ['etcd', component] : [component]),
    async probe() {
      listening ||= await portOpensSoon(host, PORTS[component], step);
      if (!listening) throw new NotYet(`nothing listens on port ${PORTS[component]} of ${node.name}`);
      return answers();
    },
  });
}

/** Stops components for good, and sets etcd's data aside, in case it was the last copy of something. */
export function discardEtcd(node: Node, components: Component[]): Script {
  const discard = sh`
    rm -f ${components.map(manifestPath)}
    cd ${ETCD_DATA} 2>/dev/null && [ -d member ] || exit 0
    rm -rf ${ETCD_DATA}-discarded
    mv member ${ETCD_DATA}-discarded`;
  return whileStopped(node, components, discard);
}
