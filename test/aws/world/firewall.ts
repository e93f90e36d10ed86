// The router's nftables rules. Each port is an instance or a load balancer, and all of its packets cross the router.
import { insiderOf, METADATA_ADDRESS, resolverOf, S3_ADDRESS, STAND_IN_ADDRESS, VPC_RESOLVER } from './addresses.ts';
import { routesOf } from './routes.ts';

const INITIAL_TTL = 64;

const chain = (name, rules, hook?) =>
  [`chain ${name} {`, hook ? `type ${hook};` : '', ...rules.flat(2).filter(Boolean), '}'].join('\n');

export function firewall(vpc, ports) {
  const routes = new Map(ports.map((port) => [port, routesOf(vpc, port, ports)]));
  const isReachable = (port) => port.publicIp && routes.get(port).some(({ as }) => as === port.publicIp);
  const inbound = [
    `ip daddr ${resolverOf(vpc.cidr)} meta l4proto { tcp, udp } th dport 53 dnat to ${VPC_RESOLVER}`,
    ports.filter(isReachable).map((port) => `iifname uplink ip daddr ${port.publicIp} dnat to ${port.privateIp}`),
  ];
  const outbound = ports.map((port) =>
    routes.get(port).map(({ to, as }) => `iifname ${port.link} ip daddr ${to} ${as ? `snat to ${as}` : 'accept'}`),
  );
  const unfiltered = `{ ${METADATA_ADDRESS}, ${VPC_RESOLVER}, ${STAND_IN_ADDRESS} }`;
  const forward = [
    ports.map(hopLimit),
    `ip daddr ${unfiltered} accept`,
    `iifname uplink ip saddr ${unfiltered} accept`,
    `iifname uplink ct state new ct status ! dnat ip saddr != ${insiderOf(vpc.cidr)} drop`,
    ports.map(({ link }) => [`iifname ${link} jump from_${link}`, `oifname ${link} jump to_${link}`]),
  ];
  return [
    'table ip vpc\ndelete table ip vpc\ntable ip vpc {',
    ports.map((port) => chainsOf(port, routes.get(port), vpc, ports)),
    chain('inbound', inbound, 'nat hook prerouting priority -100'),
    chain('outbound', [`ip daddr ${unfiltered} accept`, outbound], 'nat hook postrouting priority 100'),
    chain('crossing', forward, 'filter hook forward priority 0'),
    '}\n',
  ]
    .flat(2)
    .join('\n');
}

/** With a limit of one hop, pods cannot reach the metadata service. The router has taken one off already. */
function hopLimit({ link, metadataOptions }) {
  const hops = metadataOptions?.HttpPutResponseHopLimit ?? 1;
  return `iifname ${link} ip daddr ${METADATA_ADDRESS} ip ttl < ${INITIAL_TTL - hops} drop`;
}

function routeRules({ to, as, isLost }) {
  return [
    // The router has the pod routes of every subnet, but what goes to a gateway leaves the VPC.
    as && `ip daddr ${to} oifname != uplink drop`,
    `ip daddr ${to} ${isLost ? 'drop' : 'return'}`,
  ];
}

function chainsOf(port, routes, vpc, ports) {
  const { link, privateIp, groupIds } = port;
  const isChecked = port.sourceDestCheck !== false;
  const admitted = (side, peer) => {
    // A network load balancer may have no groups, and then admits everything.
    if (port.isBalancer && groupIds.length === 0) return [];
    const rules = vpc.groups.filter(({ GroupId }) => groupIds.includes(GroupId)).flatMap((group) => group[side] ?? []);
    return [
      'ct state established,related return',
      rules.map((rule) => peersOf(rule, ports).map((each) => `ip ${peer} ${each} ${protocolOf(rule)} return`)),
      'drop',
    ];
  };
  return [
    chain(`routes_${link}`, [routes.map(routeRules), 'drop']),
    chain(`from_${link}`, [
      isChecked && `ip saddr != ${privateIp} drop`,
      // Gateways translate the VPC's addresses only, so a pod's packets must be masqueraded by its node.
      `oifname uplink ip saddr != ${privateIp} drop`,
      `jump routes_${link}`,
      ...admitted('IpPermissionsEgress', 'daddr'),
    ]),
    chain(`to_${link}`, [isChecked && `ip daddr != ${privateIp} drop`, ...admitted('IpPermissions', 'saddr')]),
  ];
}

/** A group as a source means its members' own addresses, and not those of pods behind them. */
function peersOf({ IpRanges = [], UserIdGroupPairs = [], PrefixListIds = [] }, ports) {
  const isMember = ({ groupIds }) => UserIdGroupPairs.some(({ GroupId }) => groupIds.includes(GroupId));
  return [
    ...IpRanges.map(({ CidrIp }) => CidrIp),
    ...ports.filter(isMember).map(({ privateIp }) => privateIp),
    ...PrefixListIds.map(() => S3_ADDRESS),
  ];
}

function protocolOf({ IpProtocol, FromPort, ToPort }) {
  const protocol = { 1: 'icmp', 6: 'tcp', 17: 'udp' }[IpProtocol] ?? IpProtocol;
  if (protocol === '-1') return '';
  if (protocol === 'icmp' && FromPort >= 0) return `icmp type ${FromPort}`;
  if (protocol !== 'tcp' && protocol !== 'udp') return `ip protocol ${protocol}`;
  return `${protocol} dport ${FromPort === ToPort ? FromPort : `${FromPort}-${ToPort}`}`;
}
