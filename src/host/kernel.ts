import type { KubeProxyMode } from '../config/pins.ts';
import { isLater } from '../config/versions.ts';
import { type Script, sh } from './shell.ts';

export interface Kernel {
  /** As `uname -r` says. */
  release: string;
  /** The CONFIG_ options that matter to a cluster. Empty if the kernel does not publish its configuration. */
  options: string[];
}

/** Launchway's own nftables table needs these in every mode. */
const ALWAYS = ['NF_TABLES', 'NFT_NAT', 'NFT_MASQ', 'NFT_REJECT'];

const NEEDS: Record<KubeProxyMode, { options: string[]; release?: string }> = {
  nftables: { options: ['NFT_CT', 'NFT_FIB_IPV4', 'NFT_NUMGEN'], release: '5.13' },
  iptables: {
    options: ['MARK', 'NAT', 'MATCH_ADDRTYPE', 'MATCH_COMMENT', 'MATCH_CONNTRACK', 'MATCH_STATISTIC'].map(
      (name) => `NETFILTER_XT_${name}`,
    ),
  },
};

/** kube-network-policies has new connections queued to it, and labels those that it accepts. */
const FOR_POLICIES = ['NFT_QUEUE', 'NETFILTER_NETLINK_QUEUE', 'NF_CONNTRACK_LABELS'];

/** Every kernel has NET, which tells a configuration without the others from none at all. */
const ASKED = ['NET', ...ALWAYS, ...FOR_POLICIES, ...Object.values(NEEDS).flatMap(({ options }) => options)];

/** Prints the release, and then the options. BusyBox's shell runs it too. */
export const KERNEL_QUESTION: Script = sh`
  uname -r
  { gzip -dc /proc/config.gz || cat "/boot/config-$(uname -r)" || cat "/lib/modules/$(uname -r)/config"; } 2>/dev/null |
    grep -E ${`^CONFIG_(${ASKED.join('|')})=`} || :`;

export function readKernel([release = '', ...lines]: string[]): Kernel {
  return { release, options: lines.flatMap((line) => /^CONFIG_(\w+)=/.exec(line)?.[1] ?? []) };
}

/** An unpublished configuration is assumed to be sufficient. */
function missingOptions({ release, options }: Kernel, needed: string[]): string | undefined {
  const lacking = needed
    .filter((name) => options.length > 0 && !options.includes(name))
    .map((name) => `CONFIG_${name}`);
  return lacking.length > 0 ? `the kernel ${release} was built without ${lacking.join(', ')}` : undefined;
}

/** Why kube-network-policies cannot run on this kernel. */
export function policyFault(kernel: Kernel): string | undefined {
  return missingOptions(kernel, FOR_POLICIES);
}

/** Why kube-proxy cannot run on this kernel in this mode. */
export function kernelFault({ release, options }: Kernel, mode: string): { cause: string; fix: string } | undefined {
  const needs = mode === 'nftables' || mode === 'iptables' ? NEEDS[mode] : { options: [] };
  const lacking = missingOptions({ release, options }, [...ALWAYS, ...needs.options]);
  const isOld = needs.release !== undefined && isLater(needs.release, release);
  if (!isOld && !lacking) return undefined;
  const canUseIptables = mode === 'nftables' && !kernelFault({ release, options }, 'iptables');
  return {
    cause: isOld
      ? `the kernel is ${release}, and kube-proxy's ${mode} mode needs ${needs.release}`
      : `${lacking}, which Services need in kube-proxy's ${mode} mode`,
    fix: `${canUseIptables ? 'set kubernetes.kubeProxy.mode to iptables, or ' : ''}use another kernel`,
  };
}
