import { NotYet } from '../../engine/finding.ts';
import type { Resource } from '../../engine/resource.ts';
import type { Step } from '../../engine/step.ts';
import type { Tunnel } from '../../kube/tunnel.ts';
import type { Cluster } from '../cluster.ts';
import { manifestPath } from '../layout.ts';
import type { Node } from '../node.ts';
import { awaitComponent, type Component, componentDrift, startComponents } from '../static-pods.ts';
import type { Survey } from '../survey.ts';
import { createOrMend } from './drift.ts';
import { ETCD_MEMBER } from './etcd-member.ts';

const COMPONENTS: Component[] = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

export function controlPlane(cluster: Cluster, node: Node): Resource<Survey> {
  return {
    ...node.resource('control-plane', ETCD_MEMBER),
    async observe(step) {
      const survey = await node.survey(step);
      return COMPONENTS.some((name) => survey.checksums.has(manifestPath(name))) ? survey : undefined;
    },
    diff: createOrMend(
      'start the API server, controller manager and scheduler',
      (survey) =>
        COMPONENTS.flatMap((name) => componentDrift(cluster, node, survey, name) ?? []).join('; ') || undefined,
    ),
    reconcile(survey, step) {
      const drifted = COMPONENTS.filter((name) => !survey || componentDrift(cluster, node, survey, name));
      return startComponents(cluster, node, drifted, step);
    },
    async ready(step) {
      const apiServer = cluster.access.apiServer(node.machine.host);
      await awaitComponent(node, 'kube-apiserver', () => expectReady(apiServer, step), step);
      await awaitComponent(node, 'kube-controller-manager', () => Promise.resolve(), step);
      await awaitComponent(node, 'kube-scheduler', () => Promise.resolve(), step);
    },
  };
}

export async function expectReady(apiServer: Tunnel, step: Step): Promise<void> {
  const { status, body } = await apiServer.send({ method: 'GET', path: '/readyz' }, step);
  if (status === 200) return;
  const failing = [...body.matchAll(/^\[-\](\S+)/gm)].map(([, check]) => check);
  throw new NotYet(`${apiServer.label} is not ready: ${failing.slice(0, 3).join(', ') || `status ${status}`}`);
}
