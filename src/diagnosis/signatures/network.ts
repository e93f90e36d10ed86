import { POD_SET_UP } from './phrases.ts';
import type { SignatureSpec } from './signature.ts';

export const NETWORK: SignatureSpec[] = [
  {
    code: 'dns-loop',
    patterns: [/plugin\/loop: (?:Loop|Seen)/],
    cause:
      "CoreDNS forwards queries to itself, because the node's resolv.conf names a loopback stub such as 127.0.0.53",
    fix: "set the kubelet's resolvConf to /run/systemd/resolve/resolv.conf or another file of real servers, and restart CoreDNS",
  },
  {
    code: 'dns-upstream-unreachable',
    // HINFO is its own probe for loops, which goes unanswered wherever there is no outside DNS.
    patterns: [
      /plugin\/errors: (?!\d \S{1,60} HINFO).{0,400}->(?<server>\S{1,60}):53: /,
      /plugin\/forward: no nameservers found/,
    ],
    cause: 'CoreDNS gets no response from {server|any upstream server}',
    fix: "check the servers in the node's resolv.conf, and that the firewall forwards and masquerades pods' traffic",
    mayBeTransient: true,
  },
  {
    code: 'cni-missing',
    patterns: [/failed to find plugin "(?<plugin>[\w.-]{1,60})" in path/, /incompatible CNI versions/],
    cause: 'the CNI binary {plugin|that the configuration names} is missing or too old',
    fix: "install the CNI plugins in the runtime's CNI directory, usually /opt/cni/bin",
  },
  {
    code: 'cni-missing',
    patterns: [
      /\/run\/flannel\/subnet\.env: no such file/,
      /\/var\/lib\/calico\/nodename: no such file/,
      /unable to connect to Cilium (?:daemon|agent)/,
    ],
    cause: "the CNI plugin's agent is not running on this node",
    fix: "read the log of the agent's pod on this node; if that plugin was removed, delete its file in /etc/cni/net.d",
    mayBeTransient: true,
    resolvedBy: POD_SET_UP,
    effectOf: ['host', 'runtime', 'pod-range-unusable', 'service-unreachable'],
  },
  {
    code: 'cni-missing',
    patterns: [
      /cni plugin not initialized/,
      /cni config uninitialized/,
      /NetworkPluginNotReady/,
      /no (?:networks|network config|valid networks) found in /,
      /[Nn]o CNI configuration file in /,
    ],
    cause: 'the node has no CNI configuration, so it is not Ready',
    fix: 'install a CNI plugin, or repair its pod on this node',
    mayBeTransient: true,
    isGeneral: true,
    effectOf: ['host', 'runtime', 'certificates', 'control-plane', 'pod-range-unusable', 'service-unreachable'],
    resolvedBy: [
      /just became ready/,
      /status is now: NodeReady/,
      /containerd successfully booted/,
      /Recording NodeReady/,
    ],
    candidates: [
      {
        cause: 'no CNI plugin is installed yet; on EKS, the vpc-cni add-on must be installed before the node group',
        check: '`kubectl get daemonsets -A` lists no CNI plugin (on EKS, no aws-node)',
      },
      { cause: "the node's CNI pod is failing", check: '`kubectl get pods -A -o wide` shows that pod not Running' },
      { cause: "the runtime's CNI directory differs", check: '`crictl info` on the node does not name /etc/cni/net.d' },
    ],
  },
  {
    code: 'pod-range-unusable',
    patterns: [/pod cidr not assigned/, /subnet "[^"]{1,60}" specified in the flannel net config doesn't contain/],
    cause: "the node has no pod CIDR, or one outside the CNI plugin's CIDR",
    fix: 'give kubeadm (--pod-network-cidr) and the CNI plugin the same CIDR',
  },
  {
    code: 'pod-range-unusable',
    patterns: [
      /no IP addresses available in range/,
      /failed to assign an IP address to container/,
      /there are no remaining CIDRs left to allocate/,
      /CIDRNotAvailable/,
      /failed to allocate a serviceIP: range is full/,
    ],
    cause: 'the CIDR has no free IP addresses, or the CNI plugin cannot allocate more',
    fix: 'enlarge the CIDR or subnet, or free leaked addresses in /var/lib/cni/networks; on EKS, read the log of aws-node',
  },
  {
    code: 'cni-missing',
    patterns: [/error getting ClusterInformation: connection is unauthorized/],
    cause: "Calico's CNI binary on this node has an expired token, or remains from an uninstalled Calico",
    fix: 'restart calico-node on that node, or delete its files in /etc/cni/net.d',
  },
  {
    code: 'mtu-mismatch',
    patterns: [/[Mm]essage too long, mtu=/, /Frag needed and DF set/, /need to frag \(mtu/, /dropped over-mtu packet/],
    cause: 'packets are larger than the path MTU',
    fix: "lower the pod network's MTU to the smallest MTU on the path, minus the tunnel's overhead",
  },
  {
    code: 'service-unreachable',
    patterns: [
      /dial tcp (?<address>(?:10\.\d{1,3}|172\.\d\d|100\.\d{2,3})\.\d{1,3}\.1):443: (?:i\/o timeout|\w{1,12}: (?:no route|network is|connection))/,
      /read udp \S{1,60}->(?<address>(?:10|172)\.\d{1,3}\.0\.10):53: /,
    ],
    cause: 'a pod cannot reach the Service address {address}',
    fix: "check kube-proxy and the firewall; make sure that the pod and Service CIDRs do not overlap the nodes' subnet",
    effectOf: ['kernel-setting', 'kernel-unsuitable', 'port-blocked', 'dns-loop'],
    resolvedBy: [/Datastore connection verified/, /Caches are synced/],
    candidates: [
      {
        cause: "the pod or Service CIDR overlaps the nodes' subnet",
        check: '`kubectl cluster-info dump | grep -E "cluster-cidr|cluster-ip-range"` overlaps a subnet in `ip route`',
      },
      {
        cause: 'kube-proxy does not run on this node, or cannot write its rules',
        check: '`kubectl -n kube-system logs -l k8s-app=kube-proxy` shows errors, or finds no pod',
      },
      {
        cause: 'a firewall blocks the traffic, or the API server advertises an address that the node cannot reach',
        check: '`nc -vz ADDRESS PORT` fails on the node, using the endpoint from `kubectl get endpoints kubernetes`',
      },
    ],
  },
  {
    code: 'port-blocked',
    layer: 'network',
    patterns: [/BGP not established with (?<address>[\w.:]{1,60})/],
    cause: 'Calico has no BGP session with {address}',
    fix: 'open TCP 179 between the nodes, or tell Calico which interface to use',
    mayBeTransient: true,
    candidates: [
      { cause: 'a firewall blocks the port', check: '`nc -vz {address} 179` fails from another node' },
      { cause: 'Calico chose the wrong interface', check: '`calicoctl node status` lists peers on another network' },
    ],
  },
];
