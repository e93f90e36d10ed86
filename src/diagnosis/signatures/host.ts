import type { SignatureSpec } from './signature.ts';

const INOTIFY_FIX = 'raise the sysctls fs.inotify.max_user_instances to 512 and fs.inotify.max_user_watches to 524288';

export const HOST: SignatureSpec[] = [
  {
    code: 'limit-reached',
    patterns: [
      /inotify_(?:init1?|add_watch)\b.{0,300}?(?:too many open files|no space left on device)/i,
      /(?:fsnotify|[Ww]atcher|allocate directory watch|control group inotify object).{0,60}?oo many open files/,
      /inotify (?:watch|instance) limit reached/,
    ],
    cause: "the host's inotify limits are used up",
    fix: INOTIFY_FIX,
  },
  {
    code: 'limit-reached',
    patterns: [/too many open files/i],
    cause: 'a process has too many open files or inotify watchers',
    fix: "raise the inotify sysctls or the process's open file limit",
    isGeneral: true,
    candidates: [
      {
        cause: `the host's inotify limits are too low for its pods; ${INOTIFY_FIX}`,
        check: "`find /proc/*/fd -lname 'anon_inode:inotify' | wc -l` is near `sysctl fs.inotify.max_user_instances`",
      },
      {
        cause: "the process's own limit on open files is too low (LimitNOFILE, ulimit -n)",
        check: '`ls /proc/PID/fd | wc -l` is near "Max open files" in /proc/PID/limits',
      },
    ],
  },
  {
    code: 'limit-reached',
    patterns: [
      /nf_conntrack: table full/,
      /neighbou?r table overflow/,
      /failed to create new OS thread/,
      /fork(?:\/exec \S{1,200}|: retry)?: [Rr]esource temporarily unavailable/,
      /create session key: disk quota exceeded/,
      /max virtual memory areas vm\.max_map_count/,
      /NodeHasInsufficientPID/,
    ],
    cause: 'a kernel limit on connections, neighbours, processes, keys or memory mappings is reached',
    fix: 'raise the matching sysctl: nf_conntrack_max, gc_thresh3, kernel.pid_max, kernel.keys.maxkeys or vm.max_map_count',
  },
  {
    code: 'disk-full',
    patterns: [
      /no space left on device/i,
      /disk quota exceeded/i,
      /low on resource: (?:ephemeral-storage|inodes|imagefs|nodefs)/,
      /NodeHasDiskPressure/,
      /condition: \[DiskPressure\]/,
      /taint \{node\.kubernetes\.io\/disk-pressure/,
      /FreeDiskSpaceFailed/,
      /failed to garbage collect required amount of images/i,
      /You don't have enough free space in/,
    ],
    cause: 'a disk is full, or nearly so',
    fix: 'find the disk with `df -h` and `df -i`, then free space or enlarge it',
    resolvedBy: [/NodeHasNoDiskPressure/],
  },
  {
    code: 'disk-failing',
    patterns: [
      /(?:mkdir|open|write|create)\b.{1,200}: read-only file system/i,
      /: input\/output error/i,
      /EXT4-fs error/,
    ],
    cause: 'a file system cannot be written',
    fix: 'use a writable path, or repair the disk',
    isGeneral: true,
    candidates: [
      { cause: 'the path is read-only by design, as /usr is on Flatcar', check: '`findmnt -T PARENT_DIR` shows ro' },
      { cause: 'the disk has failed', check: '`dmesg` shows I/O errors' },
    ],
  },
  {
    code: 'out-of-memory',
    layer: 'workload',
    patterns: [/OOMKilled(?!"?: ?false)/, /Memory cgroup out of memory/, /container init was OOM-killed/],
    cause: 'a container was OOMKilled for exceeding its memory limit',
    fix: "raise the container's memory limit, or give the node more memory",
  },
  {
    code: 'out-of-memory',
    patterns: [
      /Out of memory: Kill/,
      /System OOM encountered/,
      /low on resource: memory/,
      /NodeHasInsufficientMemory/,
      /taint \{node\.kubernetes\.io\/memory-pressure/,
      /cannot allocate memory/i,
      /runtime: out of memory/,
    ],
    cause: 'the host ran out of memory',
    fix: 'give the host more memory, or run less on it',
  },
  {
    code: 'swap-enabled',
    patterns: [/running with swap on is not supported/i, /\[ERROR Swap\]/, /\[WARNING Swap\]/],
    cause: 'swap is on, so the kubelet refuses to start',
    fix: 'run `swapoff -a` and remove swap from /etc/fstab, or set failSwapOn: false for the kubelet',
  },
  {
    code: 'port-taken',
    patterns: [
      /Port (?<port>\d{1,5}) is in use/,
      /:(?<port>\d{1,5}): bind: address already in use/,
      /:(?<port>\d{1,5}) failed: port is already allocated/,
      /socket for port (?<port>\d{1,5}): Address already in use/,
      /address already in use/i,
    ],
    cause: 'another process already listens on the port ({port|see the message})',
    fix: 'find the process with `ss -lntup`; stop it or change its port, unless it is an older instance that is shutting down',
    effectOf: ['cluster-remains'],
  },
  {
    code: 'address-not-local',
    patterns: [
      /(?:tcp|udp)[46]? (?<address>\S{1,60}):\d+: bind: cannot assign requested address/,
      /node IP: "(?<address>[^"]{1,60})" not found in the host's network interfaces/,
      /cannot assign requested address/i,
    ],
    cause: 'a program tried to listen on {address|an address}, which this host does not have',
    fix: "configure the program to listen on one of the host's own addresses",
    candidates: [
      {
        cause: 'localhost or the hostname resolves to another machine, for example through a DNS search domain',
        check: "`getent hosts localhost $(hostname)` shows another machine's address; if so, correct /etc/hosts",
      },
      {
        cause: 'the configured address is a public IP, a virtual IP or an old address',
        check: '`grep -r {address|ADDRESS} /etc/kubernetes /etc/etcd*` finds the address, but `ip address` lacks it',
      },
    ],
  },
  {
    code: 'file-denied',
    patterns: [/(?:open|mkdir|stat|chown|chmod) (?<path>\/[^\s:]{1,200}): permission denied/],
    cause: 'the program is denied access to {path}',
    fix: 'run the program as the right user, or give that user access to the path',
    isGeneral: true,
    candidates: [
      { cause: 'the path belongs to another user', check: '`namei -l {path}` shows another owner' },
      { cause: 'SELinux or AppArmor policy', check: '`journalctl -g "avc: +denied|apparmor=.DENIED"` finds a denial' },
    ],
  },
];
