import type { SignatureSpec } from './signature.ts';

const IN_THE_CLUSTER = ['host', 'runtime', 'certificates', 'control-plane', 'network', 'workload'];

/** Generic symptoms, which almost any fault can cause. */
export const SYMPTOMS: SignatureSpec[] = [
  {
    code: 'container-crashing',
    layer: 'control-plane',
    patterns: [/restarting failed container[= ](?<name>etcd|kube-(?:apiserver|scheduler|controller-manager)) /],
    cause: 'the {name} container keeps exiting',
    fix: "on that node, read the container's log with `crictl logs $(crictl ps -aq --name {name} | head -1)`",
    isSymptom: true,
    resolvedBy: [/Successfully registered node/],
  },
  {
    code: 'container-crashing',
    patterns: [/CrashLoopBackOff/, /Back-off restarting failed container/, /BackoffLimitExceeded/],
    cause: 'a container keeps exiting (CrashLoopBackOff)',
    fix: "read the container's log with `kubectl logs --previous POD`, or with `crictl logs` on the node",
    isSymptom: true,
    effectOf: [...IN_THE_CLUSTER, 'aws-denied', 'aws-credentials-missing'],
  },
  {
    code: 'container-not-started',
    layer: 'workload',
    patterns: [
      /FailedCreatePodSandBox/,
      /CreateContainer(?:Config)?Error/,
      /RunContainerError/,
      /failed to set ?up network for sandbox/,
    ],
    cause: "a pod's sandbox or container cannot be created",
    fix: 'read the reason in `kubectl describe pod`',
    isSymptom: true,
    isGeneral: true,
  },
  {
    code: 'container-not-ready',
    patterns: [/(?<probe>Liveness|Readiness|Startup) probe failed/],
    cause: 'a container fails its {probe} probe',
    fix: "read the container's log, and check the probe's port, path and delay",
    isSymptom: true,
    mayBeTransient: true,
  },
  {
    code: 'unit-failing',
    patterns: [
      /(?<unit>[\w@.-]{1,80})\.service: (?:Failed with result|[Mm]ain process exited, code=\w+, status=[1-9]|Start request repeated)/,
      /Job for (?<unit>[\w@.-]{1,80})\.service failed/,
    ],
    cause: '{unit} exits with an error',
    fix: 'read `journalctl -u {unit} -n 50`',
    isSymptom: true,
    isGeneral: true,
    resolvedBy: [/Kubelet version/, /Successfully registered node/],
  },
  {
    code: 'node-not-ready',
    layer: 'network',
    patterns: [/Kubelet stopped posting node status/, /\sNotReady\s{1,20}\S{1,40}\s{1,40}\w{1,12}\s{1,20}v1\./],
    cause: 'a node is not Ready',
    fix: 'check the conditions in `kubectl describe node`, and read `journalctl -u kubelet` on the node',
    isSymptom: true,
    resolvedBy: [/ Ready   /],
  },
  {
    code: 'wait-expired',
    patterns: [
      /(?:Error|error|ERROR|FAILED|fatal)\b.{0,400}?timed out waiting for the condition/,
      /(?:Error|FAILED): (?:.{0,200}: )?context deadline exceeded/,
      /exceeded its progress deadline/,
      /timeout while waiting for state to become/,
      /not ready\. status: /,
    ],
    cause: 'a wait timed out, and the message does not say why',
    fix: 'check the pods, PVCs and Services that the command waited for',
    isSymptom: true,
    isGeneral: true,
    candidates: [
      {
        cause: 'a pod crashes, or cannot pull its image',
        check: '`kubectl get pods -A` shows ImagePullBackOff or CrashLoopBackOff; see `kubectl logs --previous POD`',
      },
      {
        cause: 'a pod, PVC or hook is pending',
        check: '`kubectl get events -A --field-selector type=Warning` shows FailedScheduling or ProvisioningFailed',
      },
      { cause: 'a load balancer gets no address', check: '`kubectl get services -A` shows <pending>' },
    ],
  },
];
