import type { Intent } from '../diagnosis/evidence.ts';
import { nodeCidrAt } from '../net/address.ts';
import { isIn } from '../state/lifecycle.ts';
import type { State } from '../state/state.ts';
import type { Features } from './features.ts';
import { trusted } from './pki/trust.ts';

/** What diagnosis rules compare the evidence with. It contains no secrets. */
export function intentOf(
  state: State,
  addressOf: (node: string) => string,
  apiNames: string[] = [],
  pooled: string[] = [],
  { allocatesPodCidrs }: Features = {},
): Intent {
  const { name, nodes, pins } = state;
  return {
    name,
    isFounded: isIn(state, 'running'),
    network: pins.network.plugin,
    isForeign: false,
    authorities: {
      cluster: trusted(state, 'cluster'),
      etcd: trusted(state, 'etcd'),
      frontProxy: trusted(state, 'frontProxy'),
    },
    apiNames,
    nodes: [
      ...Object.entries(nodes).map(([node, { role, slot }]) => ({
        name: node,
        address: addressOf(node),
        podCidr: allocatesPodCidrs ? '' : nodeCidrAt(pins.network.podCidr, slot),
        isControlPlane: role === 'control-plane',
      })),
      ...pooled.map((node) => ({ name: node, address: addressOf(node), podCidr: '', isControlPlane: false })),
    ],
  };
}
