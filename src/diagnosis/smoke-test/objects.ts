import type { Step } from '../../engine/step.ts';
import type { Script } from '../../host/shell.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type KubeObject, type Pod, SYSTEM_NAMESPACE } from '../../kube/objects.ts';

// The Kubernetes objects of the smoke tests: kubeadm/smoke-test.ts at the end of `apply`, and traffic-test.ts in `health`.

export const PORT = 8080;
/** The name and `app` label of the objects that `apply` creates. */
export const APPLY_NAME = 'launchway-trial';
/** Labels the objects that `health` creates. The value names the run. */
export const HEALTH_LABEL = 'launchway/health';

/** Their names begin with this. */
export const HEALTH_NAME = 'launchway-health';

export const PODS = `/api/v1/namespaces/${SYSTEM_NAMESPACE}/pods`;
export const SERVICES = `/api/v1/namespaces/${SYSTEM_NAMESPACE}/services`;

export type Labels = Record<string, string>;

export function testObject(apiVersion: string, kind: string, name: string, labels: Labels, spec: object): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace: SYSTEM_NAMESPACE, labels }, spec };
}

export function testService(
  name: string,
  labels: Labels,
  spec: { selector: Labels; publishNotReadyAddresses?: true },
): KubeObject {
  return testObject('v1', 'Service', name, labels, { ...spec, ports: [{ port: PORT }] });
}

/** An unprivileged busybox that runs `script` and tolerates every taint. */
export function testPodSpec(image: string, script: Script, readinessProbe?: object): object {
  return {
    tolerations: [{ operator: 'Exists' }],
    terminationGracePeriodSeconds: 0,
    automountServiceAccountToken: false,
    securityContext: { runAsUser: 65534 },
    containers: [{ name: 'trial', image, command: ['sh', '-c', script.text], readinessProbe }],
  };
}

export function isSmokeTestPod({ metadata: { namespace, labels = {} } }: Pod): boolean {
  return namespace === SYSTEM_NAMESPACE && (labels.app === APPLY_NAME || HEALTH_LABEL in labels);
}

export function isOfHealth({ metadata }: { metadata: { namespace: string; name: string } }): boolean {
  return metadata.namespace === SYSTEM_NAMESPACE && metadata.name.startsWith(HEALTH_NAME);
}

export function selected(collection: string, selector: string): string {
  return `${collection}?labelSelector=${encodeURIComponent(selector)}`;
}

/** One request for each collection, in order, however many nodes there are. */
export async function deleteTestObjects(
  kube: KubeClient,
  collections: string[],
  selector: string,
  step: Step,
): Promise<void> {
  for (const collection of collections) await kube.delete(selected(collection, selector), step);
}
