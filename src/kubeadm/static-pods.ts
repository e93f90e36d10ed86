import { watchNode } from '../diagnosis/node-rules.ts';
import { NotYet } from '../engine/finding.ts';
import type { Step } from '../engine/step.ts';
import { waitFor } from '../engine/wait.ts';
import { sha256 } from '../host/files.ts';
import { portOpensSoon } from '../host/host.ts';
import { type Script, sh } from '../host/shell.ts';
import type { Cluster } from './cluster.ts';
import { clusterConfiguration, kubeadmPhases } from './configuration.ts';
import { manifestPath, PORTS, RECEIPTS } from './layout.ts';
import type { Node } from './node.ts';
import type { Survey } from './survey.ts';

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

export function generateManifests(
  cluster: Cluster,
  node: Node,
  components: Component[],
  etcdFlags?: Record<string, string>,
): Script {
  const phases = components.map((name) =>
    name === 'etcd' ? 'etcd local' : `control-plane ${name.replace('kube-', '')}`,
  );
  const receipts = components.map(
    (name) =>
      sh`echo ${inputsOf(cluster, node)} "$(sha256sum <${manifestPath(name)} | cut -d' ' -f1)" >${RECEIPTS}/${name}`,
  );
  return sh`
    mkdir -p ${RECEIPTS}
    ${kubeadmPhases(cluster, node, phases, etcdFlags)}
    ${receipts}`;
}

export function manifestDrift(
  cluster: Cluster,
  node: Node,
  survey: Survey,
  component: Component,
): string | undefined {
  const path = manifestPath(component);
  const checksum = survey.checksums.get(path);
  const [inputs, output] = survey.receipts.get(component)?.split(' ') ?? [];
  if (checksum === undefined) return `${path} is missing`;
  if (checksum !== output) return `${path} differs`;
  return inputs === inputsOf(cluster, node) ? undefined : `the settings of ${component} have changed`;
}

export function crashLoop(survey: Survey, component: Component): string | undefined {
  const isBackedOff = (survey.restarts.get(component) ?? 0) >= BACKED_OFF_RESTARTS;
  return isBackedOff && !survey.listening.has(PORTS[component]) ? `${component} keeps exiting` : undefined;
}

/** Restarting the kubelet makes it forget its back-off, so a container whose fault is cured starts now. */
export function endBackOff(survey: Survey | undefined, components: Component[]): Script {
  return survey && components.some((name) => crashLoop(survey, name)) ? sh`systemctl restart kubelet` : sh``;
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

/** Takes manifests away, and waits for the kubelet to stop their containers. */
export function stopComponents(components: Component[]): Script {
  const processes = `^(${components.join('|')}) `;
  return sh`
    rm -f ${components.map(manifestPath)}
    timeout 120 sh -c 'while pgrep --full "$0" >/dev/null; do sleep 0.5; done' ${processes}`;
}
