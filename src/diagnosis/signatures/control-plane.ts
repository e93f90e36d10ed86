import { API_IS_UP, after } from './phrases.ts';
import type { SignatureSpec } from './signature.ts';

export const CONTROL_PLANE: SignatureSpec[] = [
  {
    code: 'kubeconfig-missing',
    patterns: [
      /connection to the server (?:localhost|127\.0\.0\.1):8080 was refused/,
      ...after(
        /http:\/\/(?:localhost|127\.0\.0\.1)(?::8080)?\/(?:api|openapi|version)/,
        /connection refused/,
        /actively refused/,
      ),
      /no configuration has been provided/,
      /context "[^"]{1,200}" does not exist/,
      /context was not found for specified context/,
      /error loading config file /i,
    ],
    cause: 'the client has no usable kubeconfig: none is set, or it was read before the cluster existed',
    fix: "set KUBECONFIG to the cluster's kubeconfig; in Terraform, configure the provider from the cluster's outputs",
  },
  {
    code: 'join-token-invalid',
    patterns: [
      /could not find a JWS signature in the cluster-info ConfigMap/,
      /is invalid for this cluster or it has expired/,
      /cannot create certificate signing request: Unauthorized/,
      /bootstrap token "[^"]{0,80}" was not of the form/,
      /Secret "kubeadm-certs" was not found/,
      /error decoding secret data with provided key/,
    ],
    cause: 'the join token or certificate key is unknown to the cluster, or has expired',
    fix: 'run `kubeadm token create --print-join-command`; for a control plane, also `kubeadm init phase upload-certs --upload-certs`',
    resolvedBy: [/Cluster info signature and contents are valid/],
  },
  {
    code: 'endpoint-missing',
    patterns: [/doesn't have a stable controlPlaneEndpoint address/],
    cause: 'the cluster has no controlPlaneEndpoint, so a second control plane node cannot join',
    fix: "set controlPlaneEndpoint in the kubeadm-config ConfigMap, and add it to the SANs of the API server's certificate",
  },
  {
    code: 'api-refused',
    patterns: [
      /You must be logged in to the server/,
      /server has asked for the client to provide credentials/,
      /(?:Error|error|err|API server|unreachable|failed to list \S{1,80})"?[:=] ?"?Unauthorized\b/,
    ],
    cause: 'the API server does not accept these credentials',
    fix: 'fetch a new kubeconfig, or grant this identity access',
    effectOf: ['certificates', 'clock-skew', 'aws-credentials-refused'],
    candidates: [
      {
        cause: 'the token or client certificate has expired, or is from an earlier cluster',
        check: '`kubectl get nodes` fails with this kubeconfig, but works with a newly fetched one',
      },
      {
        cause: 'on EKS, this IAM identity has no access entry and is not in aws-auth',
        check: '`aws eks list-access-entries --cluster-name NAME` lacks the user or role of your credentials',
      },
    ],
  },
  {
    code: 'api-refused',
    patterns: [/is forbidden: User "(?<user>system:(?:kube-|node:|anonymous)[^"]{0,200})" cannot /],
    cause: '{user} is denied a request, which is normal only until the cluster has set up its roles and nodes',
    fix: "check that the node's name matches its certificate, and that the installer's last phases ran",
    mayBeTransient: true,
    isGeneral: true,
    resolvedBy: [...API_IS_UP, /Caches are synced/],
  },
  {
    code: 'api-refused',
    patterns: [
      /is forbidden: User "(?!system:(?:kube-|node:|anonymous))(?<user>[^"]{1,200})" cannot (?<verb>\w{1,20})/,
      /attempting to grant RBAC permissions not currently held/,
    ],
    cause: 'RBAC does not let {user|this user} {verb|grant} that resource',
    fix: 'bind a Role or ClusterRole that allows the request; `kubectl auth can-i --list --as USER` shows what is allowed',
  },
  {
    code: 'unit-failing',
    patterns: [
      /kubelet isn't running or healthy/,
      /kubelet is not healthy after/,
      /failed while waiting for the kubelet to start/,
      /:10248\/healthz.{0,200}(?:connection refused|deadline exceeded)/,
    ],
    cause: 'the kubelet is not running, or keeps exiting',
    fix: 'read `journalctl -u kubelet -n 50` on that host',
    isSymptom: true,
    candidates: [
      { cause: 'swap is on', check: '`swapon --show` on the host lists a swap device or file' },
      {
        cause: 'the kubelet and the runtime use different cgroup drivers',
        check: "`containerd config dump | grep SystemdCgroup` (false if absent) contradicts the kubelet's cgroupDriver",
      },
      { cause: 'a kubelet flag is unsupported', check: '`journalctl -u kubelet | grep flag` shows "unknown flag"' },
    ],
  },
  {
    code: 'node-not-ready',
    patterns: [/error (?:writing|uploading) crisocket/i, /phase mark-control-plane: (?:timed out|nodes ")/],
    cause: 'the kubelet did not register its node, so kubeadm cannot continue',
    fix: 'read `journalctl -u kubelet -n 50` on that host',
    isSymptom: true,
    candidates: [
      {
        cause: 'the kubelet registers under a different name than kubeadm expects',
        check: "`kubectl get nodes` shows a name other than the node's `hostname`",
      },
      {
        cause: 'the kubelet has credentials from an earlier cluster',
        check: '`journalctl -u kubelet` says Unauthorized or x509',
      },
      {
        cause: 'the kubelet is down, or cannot reach the API endpoint',
        check: '`systemctl status kubelet` on the node shows a stopped unit or connection errors',
      },
    ],
  },
  {
    code: 'api-unreachable',
    patterns: [
      /couldn't initialize a Kubernetes cluster/,
      /could not initialize a Kubernetes cluster/,
      /(?:API server|kube-apiserver) is not healthy after/,
      /failed while waiting for the control plane to start/,
      /error execution phase wait-control-plane/,
      /connection to the server \S{1,260} was refused/,
    ],
    cause: 'the API server did not come up, or has stopped',
    fix: 'find the control-plane container that exits with `crictl ps -a`, and read its log with `crictl logs`',
    isSymptom: true,
    resolvedBy: API_IS_UP,
    candidates: [
      { cause: 'the API server or etcd exits', check: '`crictl ps -a` shows kube-apiserver or etcd as Exited' },
      {
        cause: 'the kubelet is down, or cannot pull or start the static pods',
        check: '`journalctl -u kubelet -n 50` on the host shows an exit, or an image or static pod error',
      },
      {
        cause: "the endpoint's DNS name or load balancer does not point to this host",
        check: '`curl -k https://127.0.0.1:6443/livez` works on the host, but not through the endpoint',
      },
    ],
  },
  {
    code: 'api-unreachable',
    patterns: [
      /Kubernetes cluster unreachable/i,
      /Unable to connect to the server/,
      /couldn't validate the identity of the API Server/,
    ],
    cause: 'the API server cannot be reached from here',
    fix: 'check the address in the kubeconfig or join command with `curl -k https://ADDRESS/livez`',
    isSymptom: true,
    isGeneral: true,
    candidates: [
      {
        cause: 'a firewall or security group blocks the port',
        check: "`nc -vz ADDRESS PORT` works on the API server's host, but fails from here",
      },
      {
        cause: 'the address is wrong or stale, or goes to a proxy',
        check: '`kubectl config view --minify` shows the wrong server, or `env | grep -i proxy` shows a proxy',
      },
      { cause: 'the API server is down', check: '`crictl ps -a` on a control plane shows no running API server' },
    ],
  },
  {
    code: 'api-unreachable',
    patterns: [
      ...after(/:6443: /, /connection refused/),
      /Unable to register node/,
      /kubelet\.go:\d+\] node "[^"]{1,253}" not found/,
      /Error getting node/,
    ],
    cause: 'the API server does not respond, which is normal only while it starts',
    fix: 'on a control plane node, check `crictl ps -a` and the logs of kube-apiserver and etcd',
    isSymptom: true,
    isGeneral: true,
    mayBeTransient: true,
    resolvedBy: API_IS_UP,
  },
];
