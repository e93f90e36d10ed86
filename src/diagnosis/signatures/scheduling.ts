import { after } from './phrases.ts';
import type { SignatureSpec } from './signature.ts';

const SCHEDULER_MESSAGE = /nodes are available|FailedScheduling|No nodes are available|failed to fit/;
const SCHEDULED = [/Successfully assigned /, /Successfully bound pod/];

function unschedulable(reasons: RegExp[], cause: string, fix: string): SignatureSpec {
  return {
    code: 'pod-unschedulable',
    patterns: after(SCHEDULER_MESSAGE, ...reasons),
    cause,
    fix,
    resolvedBy: SCHEDULED,
  };
}

/** The scheduler lists a reason for every node. Those that rule out nodes by design, as taints do, come last. */
export const SCHEDULING: SignatureSpec[] = [
  {
    code: 'claim-unbound',
    patterns: [/storageclass\.storage\.k8s\.io "(?<name>[^"]{1,253})" not found/],
    cause: 'the PVC uses StorageClass {name}, which does not exist',
    fix: 'create the StorageClass, or use one from `kubectl get storageclass`',
  },
  {
    code: 'claim-unbound',
    patterns: [/no persistent volumes available for this claim and no storage class is set/],
    cause: 'the PVC sets no storageClassName, and the cluster has no default StorageClass',
    fix: 'install a provisioner and mark its StorageClass as the default, or create a PersistentVolume for the PVC',
  },
  {
    code: 'claim-unbound',
    patterns: [
      /has unbound (?:immediate )?PersistentVolumeClaims/,
      /PersistentVolumeClaim is not bound/,
      /didn't find available persistent volumes to bind/,
      /did not have enough free storage/,
      /persistentvolumeclaim "[^"]{1,253}" not found/,
      /aiting for a volume to be created/,
      /failed to provision volume/i,
      /binding volumes: (?:timed out|context deadline)/,
    ],
    cause: "a pod's PVC is not bound to a volume",
    fix: 'give the PVC a StorageClass with a working provisioner, or create a matching PersistentVolume',
    isGeneral: true,
    effectOf: ['cloud'],
    resolvedBy: [...SCHEDULED, /Successfully provisioned volume/],
    candidates: [
      { cause: 'there is no default StorageClass', check: '`kubectl get storageclass` marks none as default' },
      {
        cause: "the StorageClass's CSI driver is not installed, or lacks permissions, as EBS CSI may on EKS",
        check: '`kubectl describe pvc` shows stalled provisioning, or `kubectl get csidrivers` lacks the driver',
      },
      { cause: 'the PVC or its PV is missing', check: '`kubectl get pv,pvc -A` lacks the PVC, or a matching PV' },
    ],
  },
  unschedulable(
    [/Insufficient pods/, /Too many pods/],
    'every eligible node has reached its pod limit',
    'add nodes or raise maxPods; on EKS the instance type sets the limit, so use a larger one or prefix delegation',
  ),
  unschedulable(
    [/Insufficient (?<resource>[\w./-]{0,80}\w)/],
    'no eligible node has enough free {resource}',
    "lower the pod's requests, or add nodes that meet them",
  ),
  unschedulable(
    [/didn't have free ports/, /PodFitsHostPorts/],
    "the pod's hostPort is in use on every eligible node",
    'run fewer replicas, add nodes, or drop the host port',
  ),
  unschedulable(
    [
      /volume node affinity conflict/,
      /PersistentVolume's node affinity/,
      /no available volume zone/,
      /exceed max volume count/,
    ],
    "no node can attach the pod's volume: it is tied to a missing or ineligible node or to another zone, or the nodes have reached their volume limit",
    'add the node, or a node in the zone, that `kubectl describe pv` shows under Node Affinity',
  ),
  unschedulable(
    [/didn't (?:match|satisfy) (?:existing )?pods? (?:anti-)?affinity/, /topology spread constraints/],
    "the pod's affinity or spread rules need more nodes or zones than there are",
    'add nodes, run fewer replicas, or make the rule a preference',
  ),
  unschedulable(
    [/didn't match (?:Pod's )?node (?:affinity|selector)/, /MatchNodeSelector/],
    "no eligible node matches the pod's nodeSelector or node affinity",
    'label a node, or correct the selector; see `kubectl get nodes --show-labels`',
  ),
  unschedulable([/were unschedulable/], 'the nodes are cordoned', 'run `kubectl uncordon NODE`'),
  {
    ...unschedulable(
      [/taint \{node\.cloudprovider\.kubernetes\.io\/uninitialized/],
      'the nodes wait for a cloud controller manager to initialise them',
      'install or repair the cloud controller manager, or start the kubelet without --cloud-provider=external',
    ),
    mayBeTransient: true,
  },
  {
    code: 'pod-unschedulable',
    patterns: [
      ...after(SCHEDULER_MESSAGE, /taint \{node\.kubernetes\.io\/(?:not-ready|unreachable|network)/, /were not ready/),
      /no nodes available to schedule pods/,
    ],
    cause: 'the pod cannot be scheduled, because no node is Ready',
    fix: 'find the reason with `kubectl describe nodes`; usually the CNI plugin is missing',
    isSymptom: true,
    mayBeTransient: true,
    resolvedBy: SCHEDULED,
  },
  {
    ...unschedulable(
      [
        /node\(s\) had (?:untolerated )?taints?(?!s? \{node\.kubernetes\.io\/(?:not-ready|unreachable|network))(?: \{(?<taint>[^:}]{1,200}))?/,
      ],
      'every node has a taint that the pod does not tolerate ({taint|see `kubectl describe nodes`})',
      'add a worker, add a toleration, or remove the taint',
    ),
    isGeneral: true,
  },
  {
    code: 'pod-unschedulable',
    patterns: [/FailedScheduling/, /\b0\/\d{1,5} nodes are available/],
    cause: 'the pod cannot be scheduled on any node',
    fix: 'read the reason for each node in `kubectl describe pod`',
    isSymptom: true,
    isGeneral: true,
    resolvedBy: SCHEDULED,
  },
];
