import type { Resource } from '../../engine/resource.ts';
import { caOf, NOTICE_MS, namesIn, reissueReason } from '../../host/certificates.ts';
import { firstDrift, writeFiles } from '../../host/files.ts';
import { CERTIFICATES, CLUSTER_DOMAIN, COMPONENTS, type Component, KUBECONFIGS, PKI } from '../../host/layout.ts';
import { sh } from '../../host/shell.ts';
import { addressAt } from '../../net/address.ts';
import type { Desired, Recorded } from '../cluster.ts';
import { kubeadmPhases } from '../control-plane/configuration.ts';
import { whileStopped } from '../control-plane/while-stopped.ts';
import type { NodeFacts } from '../node/facts.ts';
import type { Node } from '../node/node.ts';
import { createOrRestart, describeRestarts } from '../restarts.ts';
import { issueMark, sharedFiles, trusted } from './trust.ts';

/** What kubeadm creates from the CAs, in groups that it only generates together. */
const ISSUED = [
  ...CERTIFICATES.map((name) => [`${PKI}/${name}.crt`, `${PKI}/${name}.key`]),
  ...KUBECONFIGS.map((name) => [`/etc/kubernetes/${name}.conf`]),
];

/** The cluster's keys come from state. kubeadm creates this node's own, which never leave it. */
export function certificates(cluster: Desired & Recorded, node: Node): Resource<NodeFacts> {
  const { state } = cluster.stateHandle;
  const [shared, mark] = [sharedFiles(state), issueMark(state, 'controlPlane')];
  const isOutdated = ({ checksums }: NodeFacts): boolean => firstDrift(mark, checksums) !== undefined;
  const faultOf = ({ checksums, certificates: found }: NodeFacts, group: string[]): string | undefined => {
    const [path = ''] = group;
    const missing = group.find((each) => !checksums.has(each));
    if (missing) return `${missing} is missing`;
    const unusable = reissueReason(found.get(path), state.keys[caOf(path)].cert, NOTICE_MS);
    if (unusable) return `${path} ${unusable}`;
    return path === `${PKI}/apiserver.crt` ? nameDrift(cluster, node, namesIn(found.get(path))) : undefined;
  };
  const brokenFiles = (facts: NodeFacts): string[] =>
    ISSUED.filter((group) => isOutdated(facts) || faultOf(facts, group)).flat();

  function mustRestart(facts: NodeFacts): Component[] {
    if (!facts.activeUnits.has('kubelet')) return [];
    const broken = brokenFiles(facts);
    // etcd and the API server reload certificates within a minute, which is enough while the old ones are valid.
    const isInvalid = (path: string): boolean =>
      facts.certificates.has(path) &&
      reissueReason(facts.certificates.get(path), trusted(state, caOf(path))) !== undefined;
    // Kubeconfigs are read only at start. A rotation restarts every component later, one control plane at a time.
    const getsKubeconfig = (name: string): boolean =>
      !isOutdated(facts) && broken.includes(`/etc/kubernetes/${name.replace('kube-', '')}.conf`);
    return COMPONENTS.filter((name) => broken.some(isInvalid) || getsKubeconfig(name));
  }

  return {
    ...node.resource('certificates', 'programs'),
    observe: node.observeFiles(ISSUED.flat()),
    diff: createOrRestart("issue the control plane's certificates", {
      drift(facts) {
        if (isOutdated(facts)) return "renew all of the control plane's certificates";
        return ISSUED.map((group) => faultOf(facts, group)).find(Boolean) ?? firstDrift(shared, facts.checksums);
      },
      restarts: (facts) => describeRestarts(mustRestart(facts), node),
    }),
    async reconcile(seen, step) {
      const facts = await node.facts(step);
      const issue = sh`
        ${writeFiles(shared)}
        rm -f ${brokenFiles(facts)}
        ${kubeadmPhases(cluster, node, facts, ['certs all', ...KUBECONFIGS.map((name) => `kubeconfig ${name}`)])}
        ${writeFiles(mark)}`;
      const stale = seen ? mustRestart(facts) : [];
      const script = stale.length > 0 ? whileStopped(node, stale, issue) : issue;
      const command = { purpose: 'issue certificates', script };
      await (seen ? node.change(command, step) : node.changeOwn(command, step));
    },
  };
}

function nameDrift({ settings, pins }: Desired, node: Node, names: string[]): string | undefined {
  const service = ['kubernetes', 'default', 'svc', CLUSTER_DOMAIN];
  const wanted = [
    service.map((_, index) => service.slice(0, index + 1).join('.')),
    [addressAt(pins.network.serviceCidr, 1), node.name, node.machine.address, 'localhost', '127.0.0.1'],
    settings.apiNames,
  ].flat();
  const missing = wanted.find((name) => !names.includes(name));
  const extra = names.find((name) => !wanted.includes(name));
  return missing
    ? `the API server's certificate lacks the SAN ${missing}`
    : extra && `the API server's certificate still has the SAN ${extra}`;
}
