import { abbreviated } from '../../engine/counted.ts';
import { POLICY_TABLE } from '../../host/layout.ts';
import { onEachNode, type Rule, type RuleInput, type RuleMatch } from '../rule.ts';

const MAX_POLICIES_NAMED = 5;
const OWN_CONTROLLER = 'kube-network-policies';

const gapsOnNodes = onEachNode((view) => {
  if (!view.isSetUp || view.isChanging) return [];
  const about = { kind: 'policy', dependsOn: [`node/${view.name}`], isWarning: true };
  if (!view.answer('tables').includes(`table ${POLICY_TABLE}`)) {
    return {
      ...about,
      cause: `NetworkPolicy is not enforced on this node, because ${OWN_CONTROLLER} has not installed its rules`,
      evidence: [`\`nft list tables\` lacks ${POLICY_TABLE}`],
      fix: `read its log: kubectl -n kube-system logs -l k8s-app=${OWN_CONTROLLER} --prefix`,
    };
  }
  if (view.answer('bridgeFilter')[0] !== '0') return [];
  return {
    ...about,
    cause: "NetworkPolicy is not enforced between this node's pods, because their bridge bypasses nftables",
    evidence: ['net.bridge.bridge-nf-call-iptables is not 1'],
    fix: 'run `modprobe br_netfilter` on the machine whose kernel the node uses, and set that sysctl to 1 on the node',
  };
});

/** A test pod that a deny rule did not stop. */
function failedTests({ trials, cluster: { policyController } }: RuleInput): RuleMatch[] {
  return trials
    .filter(({ kind, fault }) => kind === 'policy' && fault !== undefined)
    .map(({ from, fault = '' }) => ({
      part: `policy/${from}`,
      subject: from,
      cause: 'a NetworkPolicy that denies all egress does not stop a pod on this node',
      evidence: [fault],
      fix: policyController
        ? `read the log of ${policyController} on that node`
        : "turn on NetworkPolicy in the cluster's CNI plugin",
      isWarning: !policyController,
    }));
}

export const policyNotEnforced: Rule = {
  code: 'policy-not-enforced',
  meaning: 'The cluster has a NetworkPolicy that is not enforced, or in `health`, a deny rule does not stop a pod',
  layer: 'network',
  find(input) {
    const { policyController, name } = input.cluster;
    const policies = input.api?.networkPolicies ?? [];
    if (policyController !== 'none') {
      const failed = failedTests(input);
      const isInspected = policyController === OWN_CONTROLLER && policies.length + failed.length > 0;
      const gaps = isInspected ? gapsOnNodes(input) : [];
      // What a node lacks explains its failed test.
      return [
        ...failed.map((test) => ({
          ...test,
          ...gaps.find(({ part }) => part === test.part),
          isWarning: test.isWarning,
        })),
        ...gaps.filter((gap) => !failed.some(({ part }) => part === gap.part)),
      ];
    }
    if (policies.length === 0) return [];
    return [
      {
        part: 'policy/cluster',
        subject: name,
        cause: 'nothing in the cluster enforces NetworkPolicy, so its policies have no effect',
        evidence: [`NetworkPolicy ${abbreviated(policies, MAX_POLICIES_NAMED)}`],
        fix: `set network.policyController to ${OWN_CONTROLLER}, or to external if you run a controller of your own`,
        isWarning: true,
      },
    ];
  },
};
