import type { NetworkPlugin } from './pins.ts';
import type { ClusterSpec } from './schema.ts';

/** What Launchway runs in a cluster besides kube-proxy and CoreDNS. Not every source has their images. */
export const ADD_ONS = ['kube-network-policies', 'local-path-provisioner'] as const;
export type AddOn = (typeof ADD_ONS)[number];

export interface AddOnSetting {
  /** Absent if the cluster file does not say. */
  asked?: boolean;
  /** Whether a new cluster then gets it. */
  isDefault: boolean;
}

/** `storage` is the platform's own setting, where it has one. */
export function addOnSettings(
  { network: { policyController } }: ClusterSpec,
  plugin: NetworkPlugin,
  storage: AddOnSetting = { isDefault: false },
): Record<AddOn, AddOnSetting> {
  return {
    'kube-network-policies': {
      asked: policyController && policyController === 'kube-network-policies',
      isDefault: plugin === 'routed',
    },
    'local-path-provisioner': storage,
  };
}
