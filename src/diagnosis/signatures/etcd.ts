import { API_IS_UP, after, ETCD_IS_UP } from './phrases.ts';
import type { SignatureSpec } from './signature.ts';

const PEER_IS_UP = [/peer became active/, /peer \w{1,20} became active/, /is healthy: successfully committed/];

export const ETCD: SignatureSpec[] = [
  {
    code: 'etcd-member-mismatch',
    patterns: [/cluster ID mismatch/],
    cause: 'the members belong to different etcd clusters, because one kept old data or bootstrapped its own cluster',
    fix: 'remove the member whose cluster ID differs, move its data directory away, and add it again',
  },
  {
    code: 'etcd-member-mismatch',
    patterns: [
      /has already been bootstrapped/,
      /member has been permanently removed/,
      /member count is unequal/,
      /streaming request ignored \(ID mismatch/,
      /ignored streaming request; ID mismatch/,
      /has previously registered with discovery service/,
      /error validating peerURLs/,
      /Peer URLs already exists/,
      /is out of range \[lastIndex/,
    ],
    cause: 'this etcd member does not match the member list: it lost its data, was removed, or was never added',
    fix: 'check `etcdctl member list`; remove the member, and add it again with an empty data directory and state "existing"',
  },
  {
    code: 'etcd-member-mismatch',
    patterns: [
      /in the initial cluster configuration/,
      /--initial-cluster (?:has|must include)/,
      /but missing from --initial-/,
      /failed to resolve \S{1,300} to match --initial-cluster/,
    ],
    cause: "the member's name or peer URL differs from its entry in --initial-cluster, or resolves to another address",
    fix: 'make --name and --initial-advertise-peer-urls match that entry, and look their names up with `getent hosts`',
  },
  {
    code: 'file-denied',
    patterns: [/cannot access data directory: directory "(?<path>[^"]{1,200})".{0,40} without desired file permission/],
    cause: 'etcd refuses its data directory {path}, because other users can read it',
    fix: 'run `chmod 700 {path}`',
  },
  {
    code: 'etcd-full',
    patterns: [/database space exceeded/, /alarm:NOSPACE/],
    cause: "etcd's database has reached its quota, so etcd rejects writes",
    fix: 'run `etcdctl compact`, `etcdctl defrag` and `etcdctl alarm disarm`, or raise --quota-backend-bytes',
  },
  {
    code: 'etcd-data-damaged',
    patterns: [
      /crc mismatch/,
      /failed to recover v3 backend from snapshot/,
      /recovering backend from snapshot error/,
      /snap: snapshot file doesn't exist/,
      /freepages: failed to get all reachable pages/,
      /etcdserver: corrupt cluster/,
      /wal: file not found/,
      /page \d+ already freed/,
      /assertion failed: Page expected to be/,
      /wal: max entry size limit exceeded/,
      /alarm:CORRUPT/,
    ],
    cause: "this etcd member's data is corrupt, as can happen after a power cut or a full disk",
    fix: 'if the other members have a quorum, remove this one and add it again without its data; otherwise restore a snapshot',
  },
  {
    code: 'port-blocked',
    patterns: [
      /dial tcp (?<address>\S{1,60}):(?<port>2379|2380|6443|10250): (?:\w{1,12}: )?(?:no route to host|i\/o timeout|connection timed out)/,
    ],
    cause: 'port {port} of {address} cannot be reached',
    fix: 'open the port between the nodes (etcd needs 2379 and 2380, the API 6443, the kubelet 10250), or bring the host up',
    resolvedBy: [...PEER_IS_UP, ...API_IS_UP],
    candidates: [
      {
        cause: 'a firewall on that host (firewalld, ufw) or a security group blocks the port',
        check: "`ping {address}` works, but `nc -vz {address} {port}` fails; see that host's `firewall-cmd --list-all`",
      },
      { cause: 'the host is off, or has another address', check: '`ping {address}` gets no reply' },
    ],
  },
  {
    code: 'etcd-quorum-lost',
    patterns: [
      /etcdserver: no leader/,
      /RAFT NO LEADER/,
      /health false; no leader/,
      /is starting a new election at term/,
      /since quorum is not active/,
      /failed to publish local member to cluster through raft/,
      /etcdserver: publish error/,
      /waiting for ReadIndex response took too long/,
      /timed out waiting for read index response/,
      /etcdserver: unhealthy cluster/,
      /failed to commit proposal/,
      /etcdserver: request timed out, possibly due to (?:connection lost|previous leader failure)/,
    ],
    cause: 'etcd has no leader, because too few of its members are connected',
    fix: 'start enough members to form a quorum; if they are permanently lost, restore a snapshot',
    mayBeTransient: true,
    resolvedBy: ETCD_IS_UP,
    effectOf: ['host', 'runtime', 'certificates', 'etcd-member-mismatch', 'etcd-data-damaged'],
  },
  {
    code: 'etcd-slow',
    patterns: [
      /slow fdatasync/,
      /wal: sync duration of/,
      /failed to send out heartbeat on time/,
      /etcdserver: request timed out/,
    ],
    cause: 'etcd responds too slowly, usually because of its disk',
    fix: 'give etcd a dedicated SSD and enough CPU; measure with `etcdctl check perf`',
    mayBeTransient: true,
    effectOf: ['etcd-quorum-lost', 'port-blocked'],
  },
  {
    code: 'etcd-unreachable',
    patterns: [
      /etcd cluster is not healthy: failed to dial endpoint (?<url>\S{1,253})/,
      /check-etcd: etcd cluster is not healthy/,
    ],
    cause: 'an etcd member does not respond, so kubeadm cannot add a control plane node',
    fix: 'start that member, or remove it with `etcdctl member remove`',
    candidates: [
      {
        cause: 'a control plane that was reset or deleted, perhaps this one, is still in the member list',
        check: '`etcdctl member list` on a healthy member shows {url|its address}',
      },
      {
        cause: 'the member is down, or port 2379 is blocked',
        check: '`curl -k {url|URL}` cannot connect from here; `crictl ps -a` on the member shows whether etcd runs',
      },
    ],
  },
  {
    code: 'etcd-unreachable',
    patterns: [
      ...after(/:23(?:79|80): /, /connection refused/),
      /etcd cluster is (?:unavailable or misconfigured|not healthy)/,
      /error creating leases: error creating storage factory/i,
      /Unable to create storage backend/,
      /error syncing endpoints with etc/,
      /timeout waiting for etcd cluster to be available/,
      / is unhealthy: failed to connect/,
      /\[-\]etcd failed/,
    ],
    cause: 'an etcd member does not respond',
    fix: "read that member's log: `crictl logs $(crictl ps -aq --name etcd | head -1)`, or `journalctl -u etcd`",
    isSymptom: true,
    mayBeTransient: true,
    resolvedBy: [...PEER_IS_UP, /Serving securely on/, /ready to serve client requests/],
  },
];
