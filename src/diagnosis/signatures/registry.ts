import { after, NO_ADDRESS, NO_RESPONSE } from './phrases.ts';
import type { SignatureSpec } from './signature.ts';

const PULLING =
  /[Ff]ailed (?:to pull|pulling)|ErrImagePull|PullImage|[Ee]rror pulling|resolve reference|from daemon: (?:Get|Head)|\/v1\/_ping|\/v2\/"?: |\/\/[\w.:-]{1,260}\/v2\/[\w./-]{1,200}?\/(?:manifests|blobs|tags)\/|pinging (?:container|docker) registry/;
const PULLED = [/Successfully pulled image/, /Downloaded newer image/];

export const REGISTRY: SignatureSpec[] = [
  {
    code: 'registry-rate-limited',
    patterns: [/toomanyrequests/, /pull rate limit/, ...after(PULLING, /Too Many Requests/, /pull QPS exceeded/)],
    cause: "the registry's pull rate limit is reached",
    fix: 'log in to the registry, pull through a mirror, or wait for the limit to reset',
    resolvedBy: PULLED,
  },
  {
    code: 'registry-refused',
    patterns: [
      /pull access denied/,
      /no basic auth credentials/,
      /requested access to the resource is denied/,
      /unauthorized: (?:authentication required|incorrect username|access to the requested)/,
      /authorization token has expired/,
      /failed to fetch (?:anonymous|oauth) token: unexpected status.{0,600}\b40[13]\b/,
      ...after(
        PULLING,
        /401 Unauthorized/,
        /403 Forbidden/,
        /insufficient_scope/,
        /unauthorized: /,
        /(?<!permission )denied: /,
      ),
    ],
    cause: 'the registry denied the pull: credentials are missing or wrong, or the repository does not exist',
    fix: 'check the image name, then give the pod an imagePullSecret or the node registry credentials with pull access',
    resolvedBy: PULLED,
  },
  {
    code: 'certificate-foreign',
    layer: 'runtime',
    patterns: after(PULLING, /certificate signed by unknown authority/),
    cause: "the node does not trust the CA that signed the registry's certificate",
    fix: "add that CA to the node's trust store, and restart the container runtime",
    candidates: [
      {
        cause: 'a proxy that inspects TLS presents its own certificate, from a CA that the node lacks',
        check: "`curl -kv https://REGISTRY/v2/` on the node shows your company's or firewall's name as the issuer",
      },
      {
        cause: 'the registry has a private CA, or sends no intermediate certificate',
        check: '`openssl s_client -showcerts -connect REGISTRY:443` shows the same chain from any network',
      },
      { cause: 'the CA bundle is missing or old', check: '`curl https://kubernetes.io` fails on the node too' },
    ],
  },
  {
    code: 'registry-unreachable',
    patterns: after(PULLING, ...NO_ADDRESS, /lookup \S{1,253} on \S{1,60} read udp /),
    cause: "the registry's name does not resolve on the node",
    fix: 'correct the registry host name or the DNS resolver, or give the runtime a proxy or mirror',
    resolvedBy: PULLED,
    candidates: [
      {
        cause: 'the name is misspelt, or known only to another resolver',
        check: '`getent hosts REGISTRY` fails on the node, but other names resolve',
      },
      { cause: "the node's DNS is broken", check: '`resolvectl status` or /etc/resolv.conf has no working server' },
      { cause: 'external names need a proxy', check: '`grep -zi proxy /proc/$(pidof -s containerd)/environ` is empty' },
    ],
  },
  {
    code: 'registry-unreachable',
    patterns: after(
      PULLING,
      ...NO_RESPONSE,
      /dial tcp \S{1,80} \w{1,12}: connection refused/,
      /connection reset by peer/,
      /failed to do request: .{1,600}: EOF/,
      /unexpected EOF/,
      /context canceled/,
      /TLS handshake timeout/,
      /proxyconnect tcp/,
      /502 Bad Gateway/,
      /503 Service Unavailable/,
      /504 Gateway Time/,
      /500 Internal Server Error/,
    ),
    cause: 'the container runtime cannot reach the registry',
    fix: "configure a proxy in the runtime's systemd unit, add a route, or use a registry mirror",
    resolvedBy: PULLED,
    candidates: [
      {
        cause: "the network needs a proxy, and the runtime's service has no proxy settings, or wrong ones",
        check: "`grep -zi proxy /proc/$(pidof -s containerd)/environ` (or dockerd's) lacks your shell's HTTPS_PROXY",
      },
      {
        cause: 'a firewall blocks the registry, or a route or NAT gateway is missing',
        check: '`curl -v https://REGISTRY/v2/` fails on the node and works elsewhere',
      },
      { cause: 'the registry is down, or too slow', check: '`curl -v https://REGISTRY/v2/` fails everywhere' },
    ],
  },
  {
    code: 'image-missing',
    patterns: [
      /manifest unknown/,
      /manifest for (?<image>\S{1,300}) not found/,
      /resolve reference "(?<image>[^"]{1,300})": .{0,300}not found/,
      ...after(PULLING, /code = NotFound/, /404 Not Found/, /name unknown/),
    ],
    cause: 'the registry does not have {image|that image or tag}',
    fix: 'correct the name and tag, or push the image there',
  },
  {
    code: 'image-missing',
    patterns: [/InvalidImageName/, /invalid reference format/],
    cause: "the image's name is malformed",
    fix: 'check the image name for capitals, spaces, a URL scheme or an empty value',
  },
  {
    code: 'image-missing',
    patterns: [/ErrImageNeverPull/, /is not present with pull policy of Never/],
    cause: 'the image is not on the node, and its pull policy is Never',
    fix: 'load the image on every node, or change imagePullPolicy',
  },
  {
    code: 'image-missing',
    patterns: [
      /ImagePullBackOff/,
      /ErrImagePull/,
      /Back-off pulling image/,
      /failed to pull image/i,
      /\[ERROR ImagePull\]/,
    ],
    cause: 'an image cannot be pulled (ImagePullBackOff)',
    fix: 'find the reason with `kubectl describe pod`, or with `crictl pull IMAGE` on the node',
    isSymptom: true,
    isGeneral: true,
    resolvedBy: PULLED,
    effectOf: ['host', 'runtime', 'certificates', 'name-unresolved', 'server-unreachable'],
  },
];
