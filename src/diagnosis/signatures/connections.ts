import { API_IS_UP, after, NO_ADDRESS } from './phrases.ts';
import type { SignatureSpec } from './signature.ts';

/** Connection failures that no other topic covers. */
export const CONNECTIONS: SignatureSpec[] = [
  {
    code: 'proxy-failed',
    patterns: [
      /proxyconnect tcp: /,
      /Proxy Authentication Required/,
      /CONNECT tunnel failed/,
      /from proxy after CONNECT/,
      // Go gives a proxy's refusal of a tunnel as the bare words of its status.
      ...['Forbidden', 'Service Unavailable', 'Bad Gateway', 'Gateway Timeout'].map(
        (status) => new RegExp(`(?:Unable to connect to the server|(?:Get|Head|Post) "https:[^"]{1,600}"): ${status}`),
      ),
    ],
    cause: 'the HTTP proxy cannot be reached, or refuses the request',
    fix: 'correct HTTPS_PROXY and its credentials, and list the nodes and the pod and Service CIDRs in NO_PROXY',
  },
  {
    code: 'name-unresolved',
    patterns: [
      ...after(/lookup (?<name>[\w.-]{1,253})/, ...NO_ADDRESS, /read udp /),
      /Could not resolve host: (?<name>[\w.-]{1,253})/,
      /Temporary failure resolving '(?<name>[\w.-]{1,253})/,
    ],
    cause: 'the name {name} does not resolve',
    fix: 'create or correct the DNS record, or repair the resolver',
    isGeneral: true,
    resolvedBy: [/Successfully registered node/],
    candidates: [
      {
        cause: 'the record is missing or has not propagated yet (a new load balancer), or its zone is not delegated',
        check: '`dig +trace {name}` ends without an address',
      },
      {
        cause: 'the name is private, or belongs to a deleted cluster',
        check: '`dig {name}` resolves only inside the private network, or nowhere if the cluster was deleted',
      },
      { cause: "this machine's resolver does not work", check: '`getent hosts kubernetes.io` prints nothing' },
    ],
  },
  {
    code: 'name-unresolved',
    patterns: [/dnsmasq\S{0,12} (?:reply|cached|config) (?<name>[\w.-]{1,253}) is NXDOMAIN/],
    cause: 'a machine asked dnsmasq for {name}, which has no record',
    fix: 'if the install needs that name, add `address=/{name}/ADDRESS`',
    isGeneral: true,
    mayBeTransient: true,
  },
  {
    code: 'server-unreachable',
    patterns: [
      /dial tcp (?<address>\S{1,253}):(?<port>\d+): (?:i\/o timeout|connect: (?:no route|network is|\w{1,12} timed out))/,
      /Failed to connect to (?<address>\S{1,253}) port (?<port>\d+)/,
    ],
    cause: 'port {port} of {address} cannot be reached',
    fix: 'allow the port in the firewall, add a route, or correct the address',
    isGeneral: true,
    effectOf: ['cloud', 'host'],
    resolvedBy: API_IS_UP,
    candidates: [
      {
        cause: "a firewall, a security group or the EKS endpoint's allowed CIDRs block this machine",
        check: "`nc -vz {address} {port}` fails here and works from the server's own network",
      },
      { cause: 'a private address needs a proxy or VPN', check: '`traceroute {address}` stops short' },
      { cause: 'the server is off or gone', check: '`nc -vz {address} {port}` fails from every network' },
    ],
  },
  {
    code: 'server-unreachable',
    patterns: [/net\/http: TLS handshake timeout/],
    cause: 'the server accepts the connection but does not finish the TLS handshake',
    fix: "check the server's load, the MTU, and any proxy or load balancer in between",
    isGeneral: true,
    mayBeTransient: true,
    effectOf: ['host', 'control-plane', 'mtu-mismatch'],
    resolvedBy: API_IS_UP,
    candidates: [
      {
        cause: 'the server is starting, or short of memory or CPU',
        check: '`uptime` and `free -m` on the server show a recent boot, high load or little available memory',
      },
      { cause: 'large packets are lost (MTU)', check: '`ping -M do -s 1472 ADDRESS` fails, but a plain ping works' },
      {
        cause: 'a proxy or load balancer has no healthy backend',
        check: '`curl -kv --noproxy "*" URL` works with the server\'s own address in the URL',
      },
    ],
  },
];
