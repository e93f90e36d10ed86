import type { SignatureSpec } from './signature.ts';

export const EKS: SignatureSpec[] = [
  {
    code: 'eks-nodes-failed',
    patterns: [/Ec2SubnetInvalidConfiguration/, /does not automatically assign public IP addresses/],
    cause: "the nodes' public subnet does not assign public IP addresses",
    fix: 'enable MapPublicIpOnLaunch, or use private subnets with a NAT gateway',
  },
  {
    code: 'eks-nodes-failed',
    patterns: [
      /Instances failed to join the kubernetes cluster/i,
      /waiting for at least \d+ nodes to join the cluster/,
      /ClusterUnreachable/,
    ],
    cause: 'the instances started but never registered with the API server',
    fix: 'make sure that the nodes can reach the API endpoint and authenticate to it',
    effectOf: ['cloud', 'access', 'host', 'runtime', 'certificates', 'control-plane'],
    candidates: [
      {
        cause: "private endpoint access is off, and the public endpoint's allowed CIDRs exclude the nodes",
        check: '`aws eks describe-cluster --name NAME --query cluster.resourcesVpcConfig` shows both settings',
      },
      {
        cause: "the nodes' subnets have no NAT gateway or VPC endpoints, or a security group blocks port 443",
        check: '`curl -k ENDPOINT` on a node times out; `aws ec2 describe-route-tables` shows if a route is missing',
      },
      {
        cause: 'the node role lacks its policies, or an access entry',
        check: '`aws eks list-access-entries --cluster-name NAME` lacks the role, or the kubelet logs Unauthorized',
      },
      {
        cause: "the AMI's user data does not join the cluster, or DNS is disabled in the VPC",
        check: '`aws ec2 get-console-output --instance-id ID` shows no join attempt, or failed DNS lookups',
      },
    ],
  },
  {
    code: 'eks-nodes-failed',
    patterns: [/Unhealthy nodes in the kubernetes cluster/i],
    cause: 'the nodes joined but never became Ready',
    fix: 'check the node conditions with `kubectl describe nodes`',
    isSymptom: true,
    candidates: [
      {
        cause: 'the vpc-cni add-on is missing, or is installed after the node group that needs it',
        check: '`kubectl -n kube-system get daemonset aws-node` finds nothing',
      },
      {
        cause: 'aws-node lacks AmazonEKS_CNI_Policy, or cannot pull its image',
        check: '`kubectl -n kube-system describe pods -l k8s-app=aws-node` shows failed probes or image pulls',
      },
    ],
  },
  {
    code: 'eks-nodes-failed',
    patterns: [
      /AsgInstanceLaunchFailures/,
      /NodeCreationFailure/,
      /Node ?[Gg]roup.{0,300}CREATE_FAILED/,
      /InsufficientNumberOfReplicas/,
      /Add-On .{0,200}'DEGRADED'/i,
    ],
    cause: 'the node group has too few healthy instances',
    fix: 'check `aws eks describe-nodegroup` and `aws autoscaling describe-scaling-activities`',
    isSymptom: true,
    isGeneral: true,
  },
  {
    code: 'wait-expired',
    patterns: [
      /EKS Add-On \([^:]{1,100}:(?<name>[\w-]{1,80})\).{0,200}timeout while waiting for state to become 'ACTIVE'/,
      /timed out waiting for addon "(?<name>[\w-]{1,80})"/,
    ],
    cause: 'the pods of the EKS add-on {name} did not become ready',
    fix: 'read the health issues in `aws eks describe-addon --cluster-name NAME --addon-name {name}`',
    isSymptom: true,
    candidates: [
      { cause: 'the node group is not yet created or Ready', check: '`kubectl get nodes` lists no Ready node' },
      {
        cause: 'the pods cannot be scheduled, or cannot pull their image',
        check: '`kubectl get events -n kube-system` shows FailedScheduling or ErrImagePull',
      },
      { cause: 'crashing pods lack an IAM role', check: '`kubectl logs --previous POD` shows an AWS auth error' },
    ],
  },
  {
    code: 'eks-version-unavailable',
    patterns: [/unsupported Kubernetes (?:minor )?version/i, /Addon version specified is not supported/],
    cause: 'EKS does not offer that Kubernetes or add-on version, or cannot upgrade to it directly',
    fix: 'choose from `aws eks describe-cluster-versions` or `describe-addon-versions`, one minor version at a time',
  },
  {
    code: 'eks-addon-conflict',
    patterns: [/ConfigurationConflict/],
    cause: 'the add-on would change objects that something else installed or edited',
    fix: "set the add-on's conflict resolution to OVERWRITE, or remove the other installation",
  },
  {
    code: 'drain-blocked',
    patterns: [/PodEvictionFailure/, /would violate the pod's disruption budget/],
    cause: 'a pod cannot be evicted, usually because its PodDisruptionBudget allows 0 disruptions',
    fix: 'find the PodDisruptionBudget with `kubectl get pdb -A`, then relax it or add a replica',
    resolvedBy: [/node\/\S{1,253} drained/],
  },
  {
    code: 'aws-subnet-untagged',
    patterns: [
      /could not find any suitable subnets for creating the ELB/,
      /unable to (?:resolve|discover) at least one subnet/,
    ],
    cause: 'no subnet is tagged for load balancers',
    fix: 'tag public subnets kubernetes.io/role/elb=1, and private ones kubernetes.io/role/internal-elb=1',
  },
  {
    code: 'aws-certificate-pending',
    patterns: [/waiting for ACM Certificate .{1,200} to be issued/, /to be issued but was in state PENDING_VALIDATION/],
    cause: 'ACM has not seen the DNS record that validates the certificate',
    fix: 'put the record in the public zone that the domain is delegated to; `dig NS DOMAIN` shows which',
  },
  {
    code: 'credential-plugin-failed',
    patterns: [
      /exec plugin: invalid apiVersion/,
      /no kind "ExecCredential" is registered/,
      /getting credentials: exec: executable \S{1,80} failed/,
    ],
    cause: "the kubeconfig's exec credential plugin fails, or is too old for this client",
    fix: "run the plugin's command by hand; update the AWS CLI, then run `aws eks update-kubeconfig`",
    effectOf: ['aws-credentials-missing', 'aws-credentials-refused', 'aws-denied'],
  },
];
