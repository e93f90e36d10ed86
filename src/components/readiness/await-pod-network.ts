import { STARTING_SECONDS } from '../../diagnosis/rules/static-pods.ts';
import { abbreviated } from '../../engine/counted.ts';
import { type Finding, finding, NotYet } from '../../engine/finding.ts';
import type { Step } from '../../engine/step.ts';
import { waitFor } from '../../engine/wait.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type KubeObject, type NodeObject, readiness } from '../../kube/objects.ts';
import type { ReleaseContext } from '../helm/context.ts';
import { titleOf } from '../manifests.ts';
import type { ReleaseRef } from '../release-target.ts';
import { reasonOf, releaseWait } from './await-ready.ts';
import { GracePeriod } from './grace-period.ts';
import { podFailuresOf } from './pod-failures.ts';
import { conditionIn } from './readiness.ts';
import { ownedBy, workloadsOf } from './workloads.ts';

const SHOWN_NODES = 3;

/**
 * A pod network's chart may hold only an operator, as Calico's does, which creates the real pods later. This returns
 * once no node lacks a network and the operator's DaemonSets are ready: a node turns Ready on its CNI file alone.
 */
export async function awaitPodNetwork(objects: KubeObject[], context: ReleaseContext, step: Step): Promise<void> {
  const { release, graceMs, api } = context;
  // An operator makes the custom resource that configures it the owner of all that it creates.
  const customResources = objects.filter(({ apiVersion }) => /\.(?!k8s\.io\/)[^./]+\//.test(apiVersion));
  const gracePeriod = new GracePeriod(graceMs);
  let lastActivity = Date.now();

  await waitFor(step, {
    ...releaseWait(release.name, 'the nodes to be Ready', graceMs),
    async probe() {
      // Nodes first: once they are Ready, the DaemonSet that made them so is sure to be listed.
      const nodes = await nodesWithoutNetwork(api.kube, step);
      const agents = await createdBy(await api.getAll(customResources, step), 'DaemonSet', api.kube, step);
      const reasons = [
        ...(nodes.length > 0 ? [`the pod network is not ready on ${namesOf(nodes)}`] : []),
        ...(await workloadsOf(agents, api, step)).flatMap((each) => reasonOf(each) ?? []),
      ];
      if (reasons.length > 0) throw new NotYet(reasons.slice(0, 2).join('; '));
    },
    async diagnose(diagnosisStep) {
      const owners = await api.getAll(customResources, diagnosisStep);
      const created = await Promise.all(
        ['DaemonSet', 'Deployment'].map((kind) => createdBy(owners, kind, api.kube, diagnosisStep)),
      );
      const workloads = await workloadsOf([...objects, ...created.flat()], api, diagnosisStep);
      const nodes = await nodesWithoutNetwork(api.kube, diagnosisStep);
      // A pod without hostNetwork cannot start before the network does, and so explains nothing.
      const needed = workloads.map((each) => ({
        ...each,
        pods: each.pods.filter(({ spec }) => spec.hostNetwork || nodes.length === 0),
      }));
      const diagnosis = gracePeriod.evaluate(await podFailuresOf(needed, [], api, diagnosisStep));
      if (diagnosis.findings.length > 0 || nodes.length === 0) {
        lastActivity = Date.now();
        return diagnosis;
      }
      const isPermanent = Date.now() - lastActivity >= STARTING_SECONDS * 1000 + graceMs;
      return { findings: [networkMissing(release, nodes, owners)], isPermanent };
    },
  });
}

/** A node that is down, or not Ready for a reason of its own, holds up no component. */
async function nodesWithoutNetwork(kube: KubeClient, step: Step): Promise<NodeObject[]> {
  return (await kube.list<NodeObject>('/api/v1/nodes', step)).filter((node) => {
    const { status, message } = readiness(node) ?? {};
    return status === 'False' && message?.includes('NetworkPluginNotReady');
  });
}

async function createdBy(owners: KubeObject[], kind: string, kube: KubeClient, step: Step): Promise<KubeObject[]> {
  if (owners.length === 0) return [];
  const all = await kube.list<KubeObject>(`/apis/apps/v1/${kind.toLowerCase()}s`, step);
  return ownedBy(owners, all).map(({ metadata }) => ({ apiVersion: 'apps/v1', kind, metadata }));
}

function namesOf(nodes: NodeObject[]): string {
  const names = nodes.map(({ metadata }) => metadata.name);
  return abbreviated(names, SHOWN_NODES);
}

function networkMissing({ name, namespace }: ReleaseRef, nodes: NodeObject[], owners: KubeObject[]): Finding {
  const degraded = owners.flatMap((each) => {
    const { status, message } = conditionIn(each, 'Degraded') ?? {};
    return status === 'True' ? `${titleOf(each)} is Degraded: ${message}` : [];
  });
  return finding({
    code: 'cni-missing',
    subject: name,
    cause: `the pod network is not ready on ${namesOf(nodes)}, and no pod of the CNI plugin is starting or failing`,
    evidence: [
      ...degraded,
      ...nodes.slice(0, SHOWN_NODES).map((node) => `${node.metadata.name}: ${readiness(node)?.message}`),
    ],
    fix: `read the pod logs in namespace ${namespace}, and check that the component's values let it run on every node`,
  });
}
