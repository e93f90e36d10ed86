import type { ClusterSpec } from '../../config/schema.ts';
import type { State } from '../../state/state.ts';

/** The name of what enforces NetworkPolicy, or `none`. Undefined for a CNI plugin that the user has installed. */
export function policyControllerOf({ network, components }: ClusterSpec, { pins, addOns }: State): string | undefined {
  const { plugin } = pins.network;
  if (addOns?.includes('kube-network-policies')) return 'kube-network-policies';
  if (plugin === 'cilium' || plugin === 'calico') return plugin;
  if (components.some(({ use, settings }) => use === 'flannel' && settings?.networkPolicy === true)) return 'flannel';
  if (network.policyController === 'external') return 'your own controller';
  return plugin === 'none' ? undefined : 'none';
}
