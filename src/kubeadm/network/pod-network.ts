import { kubeProxyModeOf } from '../../config/pins.ts';
import { createOrRepair } from '../../engine/drift.ts';
import { Failure } from '../../engine/finding.ts';
import type { Resource } from '../../engine/resource.ts';
import type { Step } from '../../engine/step.ts';
import { type File, firstDrift, writeFiles } from '../../host/files.ts';
import { run } from '../../host/host.ts';
import { BRIDGE, CNI_FILE, CNI_TEMPLATE, NFT_TABLE, ROUTES_SCRIPT, ROUTES_UNIT, UNITS } from '../../host/layout.ts';
import { lastLines } from '../../host/process.ts';
import { sh } from '../../host/shell.ts';
import type { Desired, Topology } from '../cluster.ts';
import { type NodeFacts, unitDrift } from '../node/facts.ts';
import type { MachineTraits } from '../node/machine.ts';
import type { Node } from '../node/node.ts';
import { reconfigureUnit } from '../node/systemd-unit.ts';

const POD_ENDS = ['--source', '--destination'];

/** For `routed`, links for this node's pods and a route to each other node's. For any other plugin, only forwarding. */
export function podNetwork(cluster: Desired & Topology, node: Node): Resource<NodeFacts> {
  const isRouted = cluster.pins.network.plugin === 'routed';
  const routes = (): string[] =>
    [...cluster.nodes, ...cluster.leaving]
      .filter((other) => isRouted && other !== node && other.podCidr)
      .map(({ podCidr, machine }) => `${podCidr} via ${machine.address}`);
  const files = (traits: MachineTraits): File[] => networkFiles(cluster, traits, node.podCidr, routes());
  return {
    ...node.resource('pod-network'),
    observe: node.observeFiles([ROUTES_SCRIPT]),
    diff: createOrRepair(
      isRouted && node.podCidr ? `give pods ${node.podCidr}, with routes to the other nodes` : 'forward packets',
      (facts) => {
        const missing = routes().find((route) => !facts.routes.has(route));
        if (missing) return `the route to ${missing} is missing`;
        if (!facts.hasNftTable) return `the nftables table ${NFT_TABLE} is missing`;
        if (facts.traits.mayDropForwarded && facts.forwardRules < POD_ENDS.length) {
          return "the iptables rules that forward pods' traffic are missing";
        }
        return firstDrift(files(facts.traits), facts.checksums) ?? unitDrift(facts, ROUTES_UNIT);
      },
    ),
    async reconcile(seen, step) {
      const usesNftables = kubeProxyModeOf(cluster.settings.kubeProxy, cluster.pins) === 'nftables';
      if (!seen && usesNftables) await checkKernel(node, step);
      const configure = sh`
        sed -n 's/^ip route replace //p' ${ROUTES_SCRIPT} 2>/dev/null | grep -vxF ${routes().join('\n')} |
          xargs -r -L 1 ip route delete 2>/dev/null || :
        ${writeFiles(files(await node.machine.traits(step)))}`;
      await reconfigureUnit(node, ROUTES_UNIT, configure, step);
    },
  };
}

/** Without a pod CIDR of its `own`, containerd fills in the one that Kubernetes gives the node. */
export function networkFiles(cluster: Desired, traits: MachineTraits, own?: string, routes: string[] = []): File[] {
  const { plugin, podCidr } = cluster.pins.network;
  const cni = cniConfiguration(cluster, own ? CNI_FILE : CNI_TEMPLATE, own ?? '{{.PodCIDR}}');
  return [
    routesScript(cluster, own ?? podCidr, traits, routes),
    routesService(traits),
    ...(plugin === 'routed' ? [cni] : []),
  ];
}

/** Not every kernel has told preflight what it lacks. kube-proxy would start without these, and quietly serve no Service. */
async function checkKernel({ name, machine }: Node, step: Step): Promise<void> {
  const rules = 'table ip probe { chain probe { fib daddr type local numgen random mod 2 == 0 accept; }; }';
  const script = sh`nft --check ${rules} 2>&1 || :`;
  const errorText = await run(machine.host, { purpose: "check the kernel's nftables", script }, step);
  if (errorText === '') return;
  throw new Failure({
    code: 'kernel-unsuitable',
    subject: name,
    cause: 'the kernel lacks nftables features that kube-proxy needs',
    evidence: lastLines(errorText, 6),
    fix: 'set kubernetes.kubeProxy.mode to iptables, or use Linux 5.13 or later with the modules nft_fib_ipv4 and nft_numgen',
  });
}

function cniConfiguration({ settings }: Desired, path: string, subnet: string): File {
  // Leases are kept in /run: after a reboot no pod holds one.
  const ipam = { type: 'host-local', dataDir: '/run/cni-ipam', ranges: [[{ subnet }]] };
  const plugins = [
    settings.features.usesPtp
      ? { type: 'ptp', ipam: { ...ipam, routes: [{ dst: '0.0.0.0/0' }] } }
      : { type: 'bridge', bridge: BRIDGE, isDefaultGateway: true, hairpinMode: true, ipam },
    { type: 'portmap', capabilities: { portMappings: true } },
  ];
  const content = JSON.stringify({ cniVersion: '1.0.0', name: 'launchway', plugins }, null, 2);
  return { path, content, mode: '644' };
}

function routesScript({ pins, settings }: Desired, own: string, traits: MachineTraits, routes: string[]): File {
  const { plugin, podCidr, serviceCidr } = pins.network;
  const masquerade = plugin === 'routed' ? `ip saddr ${own} ip daddr != { ${podCidr}, 224.0.0.0/4 } masquerade` : '';
  const rules = `
table ip ${NFT_TABLE}
flush table ip ${NFT_TABLE}
table ip ${NFT_TABLE} {
  chain postrouting {
    type nat hook postrouting priority srcnat + 1
    ${masquerade}
  }
  # Until kube-proxy has started, a call to a Service should fail at once and not hang.
  chain forward {
    type filter hook forward priority filter + 1
    ip daddr ${serviceCidr} meta l4proto tcp reject with tcp reset
    ip daddr ${serviceCidr} reject
  }
}`;
  const openings = (traits.mayDropForwarded ? POD_ENDS : []).map((end) => {
    const rule = ['FORWARD', end, podCidr, '--match', 'comment', '--comment', NFT_TABLE, '--jump', 'ACCEPT'];
    return sh`iptables --wait --check ${rule} 2>/dev/null || iptables --wait --insert ${rule}`;
  });
  const ownPods =
    settings.features.usesPtp && plugin === 'routed'
      ? sh`# Each pod has a route of its own. Traffic for an address that no pod has must not leave the node.
ip route add unreachable ${own} 2>/dev/null || :`
      : sh`# Without br_netfilter, a reply that stays on the bridge would bypass the Service's translation.
sysctl --quiet net.bridge.bridge-nf-call-iptables=1 ||
  nft add rule ip ${NFT_TABLE} postrouting ip saddr ${own} ip daddr ${own} ct status dnat masquerade`;
  const script = sh`set -e
sysctl --quiet net.ipv4.ip_forward=1
nft ${rules}
${ownPods}
${[...openings, ...routes.map((route) => sh`ip route replace ${route.split(' ')}`)]}
`;
  return { path: ROUTES_SCRIPT, content: script.text };
}

const SET_ONCE = `Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh ${ROUTES_SCRIPT}`;

/** The first, empty line covers what happened before the monitor had started. */
const KEEP_SETTING = `ExecStartPre=/bin/sh ${ROUTES_SCRIPT}
ExecStart=/bin/sh -c "{ { sleep 1; echo; } & ip -oneline monitor link address; } | grep --line-buffered -v veth | while read -r _; do grep '^ip route' ${ROUTES_SCRIPT} | sh; done"
Restart=always
RestartSec=2`;

function routesService({ mayLoseRoutes }: MachineTraits): File {
  const content = `[Unit]
Description=Routes between the pod ranges of this cluster's nodes
Wants=network-online.target
After=network-online.target
Before=kubelet.service

[Service]
${mayLoseRoutes ? KEEP_SETTING : SET_ONCE}

[Install]
WantedBy=multi-user.target
`;
  return { path: `${UNITS}/${ROUTES_UNIT}.service`, mode: '644', content };
}
