import { PORTS } from '../../host/layout.ts';
import type { NodeView } from '../node-view.ts';
import { firstNames, onEachNode, type Rule, type RuleMatch } from '../rule.ts';

/** Each port, the part that needs it, and the name of the process that should listen on it. */
const ON_EVERY_NODE: [number, string, string][] = [
  [PORTS.kubelet, 'kubelet', 'kubelet'],
  [PORTS.apiProxy, 'api-proxy', 'haproxy'],
];
const ON_CONTROL_PLANES: [number, string, string][] = [
  [PORTS['kube-apiserver'], 'kube-apiserver', 'kube-apiserver'],
  [PORTS['kube-controller-manager'], 'kube-controller-manager', 'kube-controller'],
  [PORTS['kube-scheduler'], 'kube-scheduler', 'kube-scheduler'],
  ...[PORTS.etcd, PORTS.etcdPeer, PORTS.etcdHealth].map((port): [number, string, string] => [port, 'etcd', 'etcd']),
];

export function portConflictsOn(view: NodeView): { kind: string; port: number; holder: string }[] {
  return [...ON_EVERY_NODE, ...(view.isControlPlane ? ON_CONTROL_PLANES : [])].flatMap(([port, kind, own]) => {
    const listener = view.listeners.get(port);
    if (!listener || listener.program === own) return [];
    // ss reads the processes before the sockets, so it shows no owner for one that has just been opened or closed.
    if (listener.pid === '0' && (view.isChanging || view.runningFor(own) !== undefined)) return [];
    return { kind, port, holder: `${listener.program} (process ${listener.pid})` };
  });
}

export const portTaken: Rule = {
  code: 'port-taken',
  meaning: 'Another process uses a port that the cluster needs',
  layer: 'host',
  find: onEachNode((view) =>
    portConflictsOn(view)
      // A container that already tried to start is reported as crashing, with its log and the same process.
      .filter(({ kind }) => !view.attempt(`log ${kind}`))
      .map(({ kind, port, holder }) => ({
        kind,
        cause: `port ${port}, which ${kind} needs, is in use by ${holder}`,
        evidence: view
          .answer('listeners')
          .filter((line) => line.includes(`:${port} `))
          .map((line) => line.replace(/\s+/g, ' ')),
        fix: 'stop that process, or move it to another port',
        lasts: true,
      })),
  ),
};

const PURPOSES: Record<string, string> = {
  [PORTS.etcdPeer]: "etcd's peer port",
  [PORTS['kube-apiserver']]: "the API server's port",
  [PORTS.kubelet]: "the kubelet's port",
};

export const portBlocked: Rule = {
  code: 'port-blocked',
  meaning: 'A server is listening, but a firewall blocks another machine from reaching it',
  layer: 'host',
  find: ({ views }) =>
    views.flatMap((target) =>
      Object.entries(PURPOSES).flatMap(([port, purpose]): RuleMatch[] => {
        const where = `${target.address}:${port}`;
        const tried = views.filter(({ record }) => record.paths[where]);
        const failed = tried.filter(({ record }) => record.paths[where] !== 'open');
        // A server may have stopped between being seen and being tried.
        if (failed.length === 0 || target.isChanging) return [];
        const isJustStarted =
          failed.every(({ record }) => /refused/i.test(record.paths[where] ?? '')) &&
          (target.runningFor(target.listeners.get(Number(port))?.program ?? '') ?? 0) < 30;
        const sources = failed.map(({ name }) => name);
        const parts =
          Number(port) === PORTS.etcdPeer
            ? [`peers/${target.name}`]
            : Number(port) === PORTS.kubelet
              ? [`setting/${target.name}`]
              : sources.map((name) => `api-path/${name}`);
        return parts.map((part) => ({
          part,
          subject: target.name,
          cause: `${purpose}, ${port}, is listening but blocked by a firewall (from ${firstNames(failed)})`,
          evidence: tried.slice(0, 5).map(({ name, record }) => `from ${name} to ${where}: ${record.paths[where]}`),
          fix: `allow TCP ${port} in the firewall of ${failed.length === tried.length ? target.name : sources.join(', ')} and in any firewall between the nodes; \`nft list ruleset\` shows a host's rules`,
          isWarning: isJustStarted,
          // A node needs only one API server.
          lasts:
            Number(port) === PORTS.etcdPeer ||
            failed.some(
              ({ isControlPlane, record }) => !isControlPlane && !Object.values(record.paths).includes('open'),
            ),
        }));
      }),
    ),
};
