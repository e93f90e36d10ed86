import { expect, test } from 'vitest';
import { diagnoseLog } from '../../src/diagnosis/log/diagnose-log.ts';
import { SIGNATURES } from '../../src/diagnosis/signatures/catalogue.ts';
import { matchSignature, messagesIn } from '../../src/diagnosis/signatures/matches.ts';
import { keyOf } from '../../src/diagnosis/signatures/pattern-index.ts';
import { recognise } from '../../src/diagnosis/signatures/recognise.ts';

/** The code, words of the cause, and a line in its program's format. A code that ends in "?" must list candidates. */
const SAMPLES = String.raw`
boot-image-unusable | command imgverify | imgverify: command not found
boot-image-unusable | lacks the protocol | https://boot.example.com/k... Operation not supported (https://ipxe.org/3c092003)
boot-image-unusable? | cannot run | Could not boot: Exec format error (http://ipxe.org/2e008081)
boot-root-missing? | initramfs | [ 1.2] Initramfs unpacking failed: write error
boot-file-unavailable | /srv/tftp/ipxe.efi | dnsmasq-tftp[7]: file /srv/tftp/ipxe.efi not found for 192.0.2.9
boot-file-unavailable? | cannot download | PXE-E32: TFTP open timeout
dhcp-unanswered | no dhcp-range | dnsmasq-dhcp[7]: no address range available for DHCP request via eth1
dhcp-unanswered | DHCP range is exhausted | dnsmasq-dhcp[7]: DHCPDISCOVER(eth1) 52:54:00:00:00:01 no address available
dhcp-unanswered | no link | PXE-E61: Media test failure, check cable
dhcp-unanswered? | no DHCP reply | Nothing to boot: No such file or directory (http://ipxe.org/2d03e13b)
boot-config-failed | Ignition | ignition[512]: failed to fetch config: resource not found
config-invalid | dnsmasq | dnsmasq: bad dhcp-range at line 4 of /etc/dnsmasq.conf
ssh-key-refused | offered no key | ssh: handshake failed: ssh: unable to authenticate, attempted methods [none], no supported methods remain
ssh-key-refused | other users can read | Load key "/home/ops/id": bad permissions
ssh-key-refused | does not contain | Load key "/home/ops/id.pub": error in libcrypto
ssh-key-refused | too many | Received disconnect from 192.0.2.4 port 22:2: Too many authentication failures
ssh-key-refused | /home/ops | sshd[9]: Authentication refused: bad ownership or modes for directory /home/ops
ssh-key-refused | that user | Please login as the user "ubuntu" rather than the user "root".
ssh-key-refused | refused every | ops@192.0.2.4: Permission denied (publickey,password).
ssh-key-refused | refused every | ssh: handshake failed: ssh: unable to authenticate, attempted methods [none publickey], no supported methods remain
ssh-key-locked | passphrase | ssh: this private key is passphrase protected
ssh-host-key-changed | key has changed | Host key for 192.0.2.4 has changed and you have requested strict checking.
ssh-host-key-unknown | not in known_hosts | Host key verification failed.
ssh-unreachable | w9.example.com | ssh: Could not resolve hostname w9.example.com: Name or service not known
ssh-unreachable | nothing listens | ssh: connect to host 192.0.2.4 port 22: Connection refused
ssh-unreachable? | does not respond | timeout - last error: dial tcp 192.0.2.4:22: i/o timeout
ssh-failed | algorithm | Unable to negotiate with 192.0.2.4 port 22: no matching host key type found. Their offer: ssh-rsa
ssh-failed | forwarding | channel 0: open failed: administratively prohibited: open failed
ssh-failed | configuration | Bad owner or permissions on /home/ops/.ssh/config
ssh-failed | expired | Password change required but no TTY available.
ssh-failed? | closed | kex_exchange_identification: read: Connection reset by peer
sudo-refused | requiretty | sudo: sorry, you must have a tty to run sudo
sudo-refused | does not let | ops is not in the sudoers file.
sudo-refused | missing | bash: line 1: sudo: command not found
sudo-password | password | fatal: [w1]: FAILED! => {"msg": "Missing sudo password"}
root-needed | root | [ERROR IsPrivilegedUser]: user is not running as root
webhook-unanswered | no ready pod | failed calling webhook "w.example.com": Post "https://w.ops.svc:443/v": no endpoints available for service "w"
webhook-unanswered | is gone | failed calling webhook "w.example.com": Post "https://w.ops.svc:443/v": service "w" not found
webhook-unanswered | certificate | failed calling webhook "w.example.com": x509: certificate signed by unknown authority
webhook-unanswered? | w.example.com | err="failed calling webhook \"w.example.com\": dial tcp 10.96.3.1:443: i/o timeout"
admission-denied | policy | pods "web" is forbidden: violates PodSecurity "restricted:latest": privileged
reference-missing | secret "db" | Warning Failed kubelet Error: secret "db" not found
volume-unmounted | attached | Multi-Attach error for volume "pvc-1" Volume is already used by pod(s) db-0
container-not-started | root | Error: container has runAsNonRoot and image will run as root
namespace-terminating | ops | unable to create new content in namespace ops because it is being terminated
api-extension-down | metrics.k8s.io | unable to retrieve the complete list of server APIs: metrics.k8s.io/v1beta1: stale
registry-rate-limited | pull rate limit | Failed to pull image "web:1": unexpected status code: 429 Too Many Requests
registry-refused | credentials | Failed to pull image "r.example.com/web:1": unexpected status from HEAD request: 403 Forbidden
certificate-foreign? | registry | Error response from daemon: Get "https://r.example.com/v2/": x509: certificate signed by unknown authority
registry-unreachable? | resolve | Failed to pull image "r.example.com/web:1": dial tcp: lookup r.example.com: no such host
registry-unreachable? | cannot reach | Failed to pull image "r.example.com/web:1": dial tcp 192.0.2.8:443: connect: connection refused
image-missing | r.example.com/web:9 | failed to resolve reference "r.example.com/web:9": r.example.com/web:9: not found
image-missing | malformed | web-1 0/1 InvalidImageName 0 1m
image-missing | Never | Container image "web:1" is not present with pull policy of Never
image-missing | cannot be pulled | web-1 0/1 ImagePullBackOff 0 1m
clock-skew | not valid yet | x509: certificate has expired or is not yet valid: current time 2025-01-01T00:00:00Z is before 2025-01-02T00:00:00Z
clock-skew | clock skew | SignatureDoesNotMatch: Signature expired: 20250101T000000Z is now earlier than 20250101T001000Z
certificate-expired | 2024-06-01 | x509: certificate has expired or is not yet valid: current time 2025-01-01T00:00:00Z is after 2024-06-01T00:00:00Z
certificate-expired? | expired or is not yet valid | x509: certificate has expired or is not yet valid
certificate-name-missing | api.example.com | x509: certificate is valid for cp-1, kubernetes, not api.example.com
certificate-name-missing | 192.0.2.4 | x509: cannot validate certificate for 192.0.2.4 because it doesn't contain any IP SANs
certificate-missing | peer.crt | {"level":"fatal","error":"open /etc/kubernetes/pki/etcd/peer.crt: no such file or directory"}
certificate-foreign | different CA | x509: certificate signed by unknown authority (possibly because of "crypto/rsa: verification error" while trying to verify candidate authority certificate "kubernetes")
certificate-foreign? | does not trust | Unable to connect to the server: x509: certificate signed by unknown authority
certificate-rejected | do not match | tls: private key does not match public key
certificate-rejected | not valid for this use | x509: certificate specifies an incompatible key usage
certificate-rejected | handshake | http: TLS handshake error from 192.0.2.4:5000: remote error: tls: bad certificate
tls-mismatch | plain HTTP | Failed to pull image "r:5000/web": http: server gave HTTP response to HTTPS client
limit-reached | inotify | inotify_add_watch /sys/fs/cgroup/cpu: no space left on device
limit-reached? | too many open files | accept4: too many open files
limit-reached | kernel limit | kernel: nf_conntrack: table full, dropping packet
disk-full | full | Failed to pull image "web:1": write /var/lib/containerd/x: no space left on device
disk-failing? | written | mkdir /usr/libexec/kubernetes: read-only file system
out-of-memory | container | Reason: OOMKilled
out-of-memory | host | kernel: Out of memory: Killed process 77 (etcd)
swap-enabled | swap | "command failed" err="failed to run Kubelet: running with swap on is not supported"
port-taken | 10250 | [ERROR Port-10250]: Port 10250 is in use
address-not-local? | 192.0.2.99 | listen tcp 192.0.2.99:2379: bind: cannot assign requested address
file-denied? | /var/lib/etcd | cannot access data directory: open /var/lib/etcd/.touch: permission denied
package-unavailable | repository | E: Unable to locate package kubeadm
package-manager-busy | holds | E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 81
artifact-unavailable | 404 | curl: (22) The requested URL returned error: 404
checksum-mismatch | does not match | sha256sum: WARNING: 1 computed checksum did NOT match
cri-disabled | CRI | [ERROR CRI]: container runtime is not running: unknown service runtime.v1.RuntimeService
flag-invalid | --nope | Error: unknown flag: --nope
flag-invalid | -nope | flag provided but not defined: -nope
flag-invalid | --v | Error: invalid argument "x" for "-v, --v" flag: parse error
cgroup-driver-mismatch | drivers | kubelet cgroup driver: "systemd" is different from docker cgroup driver: "cgroupfs"
config-invalid | runtime | containerd: failed to load TOML: /etc/containerd/config.toml: (3, 1): parsing error
config-invalid | kubelet | "command failed" err="failed to validate kubelet configuration, error: bad"
config-invalid | kubeadm | networking.podSubnet: Invalid value: "10.244.0.0": couldn't parse subnet
kubelet-unconfigured | init or join | open /var/lib/kubelet/config.yaml: no such file or directory
runtime-down | several | Found multiple CRI endpoints on the host.
runtime-down | not running | dial unix /run/containerd/containerd.sock: connect: no such file or directory
runtime-down | slowly | PLEG is not healthy: pleg was last seen active 3m5s ago; threshold is 3m0s
architecture-mismatch | CPU architecture | exec /app: exec format error
container-not-started | cannot be started | OCI runtime create failed: runc create failed: unable to start container process
engine-denied | socket | permission denied while trying to connect to the Docker daemon socket at unix:///var/run/docker.sock
etcd-member-mismatch | different | {"level":"warn","msg":"request cluster ID mismatch"}
etcd-member-mismatch | member list | member 8e9e05c52164694d has already been bootstrapped
etcd-member-mismatch | --initial-cluster | couldn't find local name "cp-4" in the initial cluster configuration
etcd-full | quota | etcdserver: mvcc: database space exceeded
etcd-data-damaged | corrupt | walpb: crc mismatch
port-blocked? | 2380 of 192.0.2.5 | "error":"dial tcp 192.0.2.5:2380: i/o timeout"
etcd-quorum-lost | no leader | Error from server: etcdserver: no leader
etcd-slow | slowly | {"level":"warn","msg":"slow fdatasync","took":"3s"}
etcd-unreachable | member | dial tcp 127.0.0.1:2379: connect: connection refused
kernel-unsuitable | cpuset | [ERROR SystemVerification]: missing required cgroups: cpuset
kernel-unsuitable | cgroup v1 | kubelet is configured to not run on a host using cgroup v1
kernel-unsuitable | too old | [ERROR SystemVerification]: unsupported kernel release: 3.2.0
kernel-setting | br_netfilter | sysctl: cannot stat /proc/sys/net/bridge/bridge-nf-call-iptables: No such file or directory
kernel-setting | forwarding | [ERROR FileContent--x]: /proc/sys/net/ipv6/conf/default/forwarding contents are not set to 1
kernel-setting | sysctl | invalid kernel flag: vm/overcommit_memory, expected value: 1, actual value: 0
host-unsuitable | 1 CPU | [ERROR NumCPU]: the number of available CPUs 1 is less than the required 2
host-unsuitable | 950 MB | [ERROR Mem]: the system RAM (950 MB) is less than the minimum 1700 MB
cluster-remains | /var/lib/etcd | [ERROR DirAvailable--var-lib-etcd]: /var/lib/etcd is not empty
tool-missing | conntrack | [ERROR FileExisting-conntrack]: conntrack not found in system path
version-skew | versions | [ERROR KubeletVersion]: the kubelet version is higher than the control plane version.
node-name-invalid | name | a Node with name "w1" and status "Ready" already exists in the cluster
network-unsuitable | route | unable to select an IP from default routes.
host-caution | firewall | [ERROR Firewalld]: firewalld is active, please ensure ports [6443 10250] are open
preflight-failed | Novel | [ERROR Novel]: something new
aws-credentials-missing | no AWS | Error: No valid credential sources found
aws-credentials-refused | expired | api error ExpiredToken: The security token included in the request is expired
aws-denied | OIDC | AccessDenied: Not authorized to perform sts:AssumeRoleWithWebIdentity
aws-denied | organisation | is not authorized to perform: ec2:RunInstances with an explicit deny in a service control policy
aws-denied | iam:CreateRole | AccessDenied: User: arn:aws:iam::111122223333:user/ops is not authorized to perform: iam:CreateRole
aws-denied | Marketplace | OptInRequired: you need to accept terms and subscribe
aws-denied | denied | UnauthorizedOperation: You are not authorized to perform this operation.
aws-quota | Elastic IP | api error AddressLimitExceeded: too many
aws-quota | vCPUs | AsgInstanceLaunchFailures: Could not launch On-Demand Instances. VcpuLimitExceeded
aws-quota | VpcLimitExceeded | api error VpcLimitExceeded: The maximum number of VPCs has been reached.
aws-throttled | throttles | RequestLimitExceeded: Request limit exceeded.
aws-region-missing | region | MissingRegion: could not find region configuration
aws-resource-missing | instance profile | InvalidParameterValue: Invalid IAM Instance Profile ARN
aws-resource-missing | key pair | InvalidKeyPair.NotFound: The key pair 'ops' does not exist
aws-resource-missing | AMI | InvalidAMIID.NotFound: The image id '[ami-1]' does not exist
aws-resource-missing | request names | InvalidSubnetID.NotFound: The subnet ID 'subnet-1' does not exist
bucket-missing | bucket | NoSuchBucket: The specified bucket does not exist
aws-resource-in-use? | VPC, subnet or security group | DependencyViolation: resource sg-1 has a dependent object
aws-resource-in-use | attached or not empty | BucketNotEmpty: The bucket you tried to delete is not empty
name-taken | AWS | EntityAlreadyExists: Role with name nodes already exists.
aws-capacity | Availability Zone | UnsupportedAvailabilityZoneException: Cannot create cluster 'qa'
aws-capacity | addresses | InsufficientFreeAddressesInSubnet: not enough in subnet-1
subnet-unavailable | overlaps | InvalidSubnet.Conflict: The CIDR '10.0.1.0/24' conflicts with another subnet
aws-request-invalid | value | InvalidParameterException: Subnets specified must be in at least two different AZs
eks-version-unavailable | does not offer | InvalidParameterException: unsupported Kubernetes version
aws-stack-failed | stack | unexpected status "ROLLBACK_COMPLETE" while waiting for CloudFormation stack "qa"
eks-nodes-failed | public IP addresses | Ec2SubnetInvalidConfiguration: subnet-1
eks-nodes-failed? | never registered | i-1: NodeCreationFailure: Instances failed to join the kubernetes cluster
eks-nodes-failed? | never became | i-1: NodeCreationFailure: Unhealthy nodes in the kubernetes cluster
eks-nodes-failed | too few | InsufficientNumberOfReplicas: The add-on is unhealthy
eks-addon-conflict | add-on | ConfigurationConflict: Conflicts found when trying to apply.
drain-blocked | PodDisruptionBudget | Cannot evict pod as it would violate the pod's disruption budget.
aws-subnet-untagged | tagged | couldn't auto-discover subnets: unable to resolve at least one subnet
credential-plugin-failed | too old | Kubernetes cluster unreachable: exec plugin: invalid apiVersion "client.authentication.k8s.io/v1alpha1"
kubeconfig-missing | kubeconfig | Error: Kubernetes cluster unreachable: invalid configuration: no configuration has been provided
kubeconfig-missing | kubeconfig | Error: Get "http://localhost/api/v1/namespaces": dial tcp 127.0.0.1:80: connect: connection refused
join-token-invalid | token | could not find a JWS signature in the cluster-info ConfigMap for token ID "abcdef"
endpoint-missing | second | unable to add a new control plane instance to a cluster that doesn't have a stable controlPlaneEndpoint address
api-refused? | credentials | error: You must be logged in to the server (Unauthorized)
api-refused | system:anonymous | nodes is forbidden: User "system:anonymous" cannot list resource "nodes"
api-refused | ops list | secrets is forbidden: User "ops" cannot list resource "secrets"
unit-failing? | kubelet | [kubelet-check] It seems like the kubelet isn't running or healthy.
api-unreachable? | did not come up | The connection to the server 192.0.2.4:6443 was refused
api-unreachable? | from here | Unable to connect to the server: EOF
api-unreachable | while it starts | dial tcp 192.0.2.4:6443: connect: connection refused
dns-loop | itself | [FATAL] plugin/loop: Loop (127.0.0.1:5300 -> :53) detected for zone "."
dns-upstream-unreachable | 192.0.2.53 | [ERROR] plugin/errors: 2 example.com. A: read udp 10.244.0.3:4000->192.0.2.53:53: i/o timeout
cni-missing | bridge | failed to find plugin "bridge" in path [/opt/cni/bin]
cni-missing | agent | loadFlannelSubnetEnv failed: open /run/flannel/subnet.env: no such file or directory
cni-missing? | not Ready | Unable to update cni config: no networks found in /etc/cni/net.d
pod-range-unusable | no pod CIDR | Error registering network: failed to acquire lease: node "w1" pod cidr not assigned
pod-range-unusable | no free IP addresses | failed to allocate for range 0: no IP addresses available in range set: 10.244.1.1-10.244.1.254
mtu-mismatch | larger | ping: local error: message too long, mtu=1400
service-unreachable? | 172.20.0.1 | dial tcp 172.20.0.1:443: connect: no route to host
port-blocked? | BGP | Readiness probe failed: BIRD is not ready: BGP not established with 192.0.2.5
proxy-failed | proxy | proxyconnect tcp: dial tcp 192.0.2.3:3128: connect: connection refused
name-unresolved? | api.example.com | dial tcp: lookup api.example.com on 192.0.2.53:53: no such host
name-unresolved | boot.example.com | dnsmasq: reply boot.example.com is NXDOMAIN
server-unreachable? | 443 of 198.51.100.4 | Kubernetes cluster unreachable: dial tcp 198.51.100.4:443: i/o timeout
server-unreachable? | handshake | Unable to connect to the server: net/http: TLS handshake timeout
claim-unbound | fast | storageclass.storage.k8s.io "fast" not found
claim-unbound | default | no persistent volumes available for this claim and no storage class is set
claim-unbound? | not bound | 0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims.
pod-unschedulable | pod limit | 0/2 nodes are available: 2 Too many pods.
pod-unschedulable | enough free memory | 0/3 nodes are available: 1 node(s) had untolerated taint {a: b}, 2 Insufficient memory.
pod-unschedulable | hostPort | 0/1 nodes are available: 1 node(s) didn't have free ports for the requested pod ports.
pod-unschedulable | zone | 0/2 nodes are available: 2 node(s) had volume node affinity conflict.
pod-unschedulable | spread | 0/2 nodes are available: 2 node(s) didn't match pod anti-affinity rules.
pod-unschedulable | nodeSelector | 0/2 nodes are available: 2 node(s) didn't match Pod's node affinity/selector.
pod-unschedulable | cordoned | 0/1 nodes are available: 1 node(s) were unschedulable.
pod-unschedulable | cloud controller | 0/1 nodes are available: 1 node(s) had untolerated taint {node.cloudprovider.kubernetes.io/uninitialized: true}.
pod-unschedulable | Ready | 0/1 nodes are available: 1 node(s) had untolerated taint {node.kubernetes.io/not-ready: }.
pod-unschedulable | (gpu) | 0/1 nodes are available: 1 node(s) had untolerated taint {gpu: true}.
pod-unschedulable | on any node | 0/1 nodes are available: 1 for a novel reason.
kind-unknown | no longer serves Ingress | no matches for kind "Ingress" in version "networking.k8s.io/v1beta1"
kind-unknown | CRD for Issuer | no matches for kind "Issuer" in version "cert-manager.io/v1"
release-stuck | pending | Error: UPGRADE FAILED: another operation (install/upgrade/rollback) is in progress
release-stuck | already exists | Error: INSTALLATION FAILED: cannot reuse a name that is still in use
name-taken | another release | Secret "db" in namespace "ops" exists and cannot be imported into the current release
chart-unavailable | repository | Error: chart "web" matching 9.9.9 not found in ops index.
chart-invalid | >=1.30.0 | chart requires kubeVersion: >=1.30.0 which is incompatible with Kubernetes v1.29.1
chart-invalid | rendered | Error: execution error at (web/templates/a.yaml:3:4): host is required
chart-invalid | immutable | Deployment.apps "web" is invalid: spec.selector: Invalid value: {}: field is immutable
chart-invalid | larger | metadata.annotations: Too long: must have at most 262144 bytes
chart-invalid | rejects a field | error validating data: ValidationError(Deployment.spec): unknown field "x"
hook-failed | hooks | Error: INSTALLATION FAILED: failed post-install: timed out waiting for the condition
terraform-locked | holds the lock | Error: Error acquiring the state lock
terraform-provider | not initialised | Error: Inconsistent dependency lock file
terraform-provider | constraint | provider hashicorp/aws: no available releases match the given constraints
terraform-provider | checksums | the package doesn't match any of the checksums previously recorded in the dependency lock file
terraform-provider | fetched | Error: Plugin did not respond
terraform-invalid | rejects | Error: Unsupported argument
terraform-state | changed | Error: Saved plan is stale
command-failed | has failed | Error: remote-exec provisioner error
container-crashing | the etcd | CrashLoopBackOff: "back-off 40s restarting failed container=etcd pod=etcd-cp-1"
container-crashing | keeps exiting | web-1 0/1 Init:CrashLoopBackOff 4 2m
container-not-started | sandbox | web-1 0/1 CreateContainerConfigError 0 2m
container-not-ready | Liveness | Liveness probe failed: HTTP probe failed with statuscode: 500
unit-failing | containerd | systemd[1]: containerd.service: Failed with result 'exit-code'.
node-not-ready | Ready | w1   NotReady   <none>   5m   v1.34.3
kernel-setting | kube-proxy | open /proc/sys/net/netfilter/nf_conntrack_max: permission denied
name-taken | aws-auth | Error: configmaps "aws-auth" already exists
aws-denied | IAM role | Role with arn: arn:aws:iam::111122223333:role/qa, could not be assumed because it does not exist or the trusted entity is not correct
aws-certificate-pending | DNS record | Error: waiting for ACM Certificate (arn:1) to be issued: timeout while waiting for state to become 'true'
cni-missing | Calico | error getting ClusterInformation: connection is unauthorized: Unauthorized
sandbox-restarting? | sandbox | Normal SandboxChanged Pod sandbox changed, it will be killed and re-created.
certificate-missing | approved | Error from server: error dialing backend: remote error: tls: internal error
wait-expired? | null_resource.keys | null_resource.keys: Still creating... [21m10s elapsed]
wait-expired? | timed out | Error: UPGRADE FAILED: context deadline exceeded
ssh-key-refused | refused every | debug3: no such identity: /home/ops/.ssh/id_dsa: No such file\r\nops@w1: Permission denied (publickey).
dhcp-unanswered | no link | PXE-E12: Could not detect network connection.
dhcp-unanswered? | no DHCP reply | Configuring (net0 52:54:00:00:00:01)...... Connection timed out (http://ipxe.org/4c106035)
dhcp-unanswered? | no DHCP reply | Could not configure: Error 0x040ee119 (https://ipxe.org/040ee119)
root-needed | dnsmasq | dnsmasq: failed to create listening socket for port 69: Permission denied
boot-image-unusable | command sha1sum | sha1sum: command not found
boot-image-unusable? | cannot run | Could not boot: Error 0x7f04819a (https://ipxe.org/7f04819a)
boot-file-unavailable | does not have | Failed to load ldlinux.e64
boot-root-missing? | usable initramfs | EFI stub: ERROR: Failed to load initrd!
boot-root-missing? | usable initramfs | [ 1.9] /dev/root: Can't open blockdev
boot-root-missing? | did not find | [ 190.2] dracut-initqueue[700]: Warning: dracut-initqueue: timeout, still waiting for hooks
boot-root-missing | rootfs image | coreos-livepxe-rootfs[600]: No rootfs image found.
aws-denied | IAM role | InvalidParameterException: The provided role doesn't have the Amazon EKS Managed Policies associated with it.
aws-denied | not yet enabled | Blocked: This account is currently blocked and not recognized as a valid account.
aws-denied | KMS | AsgInstanceLaunchFailures: Client.InvalidKMSKey.InvalidState: the key is in an incorrect state
aws-denied | assumed | IAM Role (arn:aws:iam::111122223333:role/deploy) cannot be assumed.
version-skew | get-token | aws: error: Invalid choice: 'get-token', maybe you meant:
aws-resource-in-use? | VPC, subnet or security group | Error: deleting EC2 Subnet (subnet-1): timeout while waiting for state to become 'destroyed'
aws-resource-in-use? | subnet | aws_subnet.public[1]: Still destroying... [id=subnet-1, 12m10s elapsed]
aws-stack-failed | signal | CREATE_FAILED Nodes Received 1 SUCCESS signal(s) out of 3.
eks-nodes-failed | too few | Error: waiting for EKS Node Group (qa:big) create: unexpected state 'CREATE_FAILED'
wait-expired? | add-on coredns | Error: waiting for EKS Add-On (qa:coredns) create: timeout while waiting for state to become 'ACTIVE'
terraform-invalid | rejects | Error: Invalid provider configuration
command-failed | has failed | Error running command './finish.sh': exit status 3.
ssh-key-refused | refused every | Error: All configured authentication methods failed
ssh-unreachable | empty | timeout - last error: dial tcp :22: connect: connection refused
ssh-failed? | could not forward | channel 2: open failed: connect failed: Connection refused
ssh-failed? | broke | client_loop: send disconnect: Broken pipe
sudo-refused | PAM | sudo: account validation failure, is your account locked?
sudo-refused? | in time | Timeout (32s) waiting for privilege escalation prompt:
registry-unreachable? | cannot reach | Failed to pull image "web:1": failed to do request: Head "https://r.example.com/v2/web/manifests/1": EOF
registry-unreachable? | cannot reach | Failed to pull image "web:1": failed to fetch anonymous token: unexpected status: 502 Bad Gateway
registry-refused | credentials | Error: unexpected status from HEAD request to https://r.example.com/v2/charts/web/manifests/1.0.0: 401 Unauthorized
file-denied? | /var/lib/containerd | Failed to pull image "web:1": mkdir /var/lib/containerd/x: permission denied: unknown
proxy-failed | proxy | Unable to connect to the server: Forbidden
proxy-failed | proxy | Failed to pull image "web:1": Head "https://r.example.com/v2/web/manifests/1": Bad Gateway
kind-unknown | CRD | error: the server doesn't have a resource type "issuers"
chart-unavailable | repository | Error: failed to perform "FetchReference" on source: r.example.com/charts/web:9.9.9: not found
chart-invalid | rejects a field | failed to create patch: map: map[port:80] does not contain declared merge key: containerPort
chart-invalid | immutable | RoleBinding "web" is invalid: roleRef: Invalid value: {}: cannot change roleRef
kernel-unsuitable | memory cgroup controller | [ERROR SystemVerification]: missing required cgroups: cpuset memory
kernel-unsuitable | cgroup v2 | OCI runtime create failed: cgroups: cgroup mountpoint does not exist
kernel-unsuitable | VXLAN | Error registering network: failed to create vxlan device: operation not supported
tool-missing | containerd | systemd[1]: containerd.service: Main process exited, code=exited, status=203/EXEC
unit-failing | etcd | systemd[1]: etcd.service: main process exited, code=exited, status=2/INVALIDARGUMENT
cgroup-driver-mismatch | drivers | failed to run Kubelet: misconfiguration: kubelet cgroup dr>
runtime-down | container state | level=fatal msg="Failed to run CRI service" error="failed to recover state: failed to reserve sandbox name"
container-not-started | still reserves | Error: failed to reserve container name "web_web-1_ops_1_0"
clock-skew | not valid yet | failure loading apiserver certificate: the certificate is not valid yet
join-token-invalid | token | failed to run Kubelet: cannot create certificate signing request: Unauthorized
api-refused? | credentials | {"msg":"Unable to register node with API server","err":"Unauthorized"}
node-not-ready? | did not register | error execution phase kubelet-start: error uploading crisocket: nodes "w1" not found
etcd-member-mismatch | member list | {"level":"warn","msg":"ignored streaming request; ID mismatch"}
etcd-data-damaged | corrupt | panic: page 412 already freed
etcd-unreachable? | cannot add a control plane | etcd cluster is not healthy: failed to dial endpoint https://192.0.2.5:2379 with maintenance client
etcd-unreachable | member | error creating local etcd static pod manifest file: timeout waiting for etcd cluster to be available
aws-request-invalid | value | creating Auto Scaling Group (qa): api error ValidationError: Max bound, 1, must be at least min bound, 2
tool-missing | python3 | module_stdout: /usr/bin/python3: No such file or directory
etcd-unreachable? | cannot add a control plane | error execution phase check-etcd: etcd cluster is not healthy: context canceled
etcd-member-mismatch | resolves | failed to resolve https://cp-2:2380 to match --initial-cluster=cp-2=https://cp-2.example.com:2380
file-denied | /srv/etcd | cannot access data directory: directory "/srv/etcd","drwxr-x---" exist without desired file permission
boot-file-unavailable | 401 or 403 | http://192.0.2.5/vmlinuz... Operation not permitted (https://ipxe.org/410c613b)
config-invalid | dnsmasq | dnsmasq: junk found in command line
`
  .trim()
  .split('\n')
  .map((row) => row.split(' | '));

test.each(SAMPLES)('%s: %s', (code, words, line) => {
  const [first] = recognise([line]);
  expect(`${first?.code}${first?.candidates ? '?' : ''}`).toBe(code);
  expect(first.cause).toContain(words);
  expect(JSON.stringify([first.cause, first.fix, first.candidates])).not.toMatch(/\{\w+[|}]/);
});

test.each([
  ['install.log', (line) => `2025-01-01T10:00:00.1234567Z ${line}`],
  ['w1', (line) => `Jan 01 10:00:00 w1 bash[9]: ${line}`],
  ['w1', (line) => `fatal: [w1]: FAILED! => ${JSON.stringify({ stderr: `${line}\n` })}`],
])('every sample is known inside a log about %s', async (subject, wrap) => {
  const wrong = [];
  for (const [code, , line] of SAMPLES) {
    const [first] = await diagnoseLog([Buffer.from(wrap(line))], 'install.log', new AbortController().signal);
    const isNamed = first?.subject === subject || line.includes(first?.subject);
    if (first?.code !== code.replace('?', '') || first.severity !== 'error' || !isNamed) wrong.push(line);
  }
  expect(wrong).toEqual([]);
});

test('every signature has a sample', () => {
  const met = new Set(SAMPLES.flatMap(([, , line]) => messagesIn(line).map((each) => matchSignature(each)?.value)));
  expect(SIGNATURES.filter((each) => !met.has(each) && !each.repeats).map(({ cause }) => cause)).toEqual([]);
});

test('a command to paste takes no shell syntax from the log', () => {
  expect(recognise(['Host key for $(id) has changed'])[0].fix).toContain('`ssh-keygen -R HOST`');
});

test('a code has one meaning', () => {
  const meanings = new Map(SIGNATURES.map(({ code, meaning }) => [code, meaning]));
  expect(SIGNATURES.filter(({ code, meaning }) => meanings.get(code) !== meaning)).toEqual([]);
});

test('every pattern can fill the places that have no fallback', () => {
  const unfilled = SIGNATURES.flatMap(({ patterns, cause, fix, candidates }) =>
    [...JSON.stringify([cause, fix, candidates]).matchAll(/\{(\w+)\}/g)].flatMap(([, name]) =>
      patterns.filter(({ source }) => !source.includes(`(?<${name}>`)),
    ),
  );
  expect(unfilled).toEqual([]);
});

test('patterns are cheap: nearly all have a key, and none has an unbounded gap', () => {
  const patterns = SIGNATURES.flatMap((each) => [...each.patterns, ...(each.resolvedBy ?? [])]);
  expect(patterns.filter((pattern) => !keyOf(pattern)).map(String)).toHaveLength(1);
  expect(patterns.filter(({ source }) => /(?:(?<!\\)[.\]]|\\[Ss])[*+](?!-\])/.test(source))).toEqual([]);
});

test.each([
  [/plain words here/, 'plain words here'],
  [/(?:an optional group )?then the colou?r/, 'then the colo'],
  [/a\.b\/c \[d\] e\d+/, 'a.b/c [d] e'],
  [/either this one|or that other/, undefined],
  [/[(|]short/, undefined],
])('the key of %s is %s', (pattern, key) => expect(keyOf(pattern)).toBe(key));
