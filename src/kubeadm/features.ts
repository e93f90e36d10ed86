import type { z } from 'zod';
import type { Step } from '../engine/step.ts';

export interface Features {
  /** The catalogue's entry for the cloud controller manager. With one, kubelets run with --cloud-provider=external. */
  cloudController?: string;
  /** The controller manager allocates pod CIDRs, as it must for nodes that join by themselves. */
  allocatesPodCidrs?: boolean;
  /** All nodes are on one machine, so the API proxies can afford frequent health checks. */
  isSingleMachine?: boolean;
  /** Pods get routed links and no bridge, whose traffic nftables sees only with a module that a container cannot load. */
  usesPtp?: boolean;
  /** The machines exist before the cluster does, so `doctor` can inspect them. */
  hasOwnMachines?: boolean;
}

/** The provider's own part of the state. */
export interface RecordRules<Saved> {
  schema: z.ZodType<Saved>;
  /** For a plan in which the record changes. */
  changeReason: string;
  /** Whether nothing of the cluster can be on this node's machine yet. */
  isUntouched?(record: Saved, node: string): boolean;
  /** The node stays, and the next machine at its address is taken as new. */
  withoutMachine?(record: Saved, node: string, keepsHostKey?: boolean): Saved;
  withoutNode?(record: Saved, node: string): Saved;
  secrets?(record: Saved): string[];
  /** For `certs rotate --all`. */
  withNewKeys?(record: Saved, folder: string, step: Step): Promise<Saved>;
}
