import type { Architecture } from '../../artifacts/image-archive.ts';
import type { Step } from '../../engine/step.ts';
import type { Host } from '../../host/host.ts';

/** The ways in which machines differ that setting up a node must allow for. */
export interface MachineTraits {
  architecture: Architecture;
  /** The kernel, swap and disk belong to another machine, so the node must not tune or police them. */
  sharesKernel: boolean;
  hasSwap: boolean;
  /** As on Flatcar. */
  readOnlyUsr: boolean;
  /** It came with containerd and runc, which are then used. */
  hasContainerd: boolean;
  /** Where the CNI plugins are, if it came with them. */
  ownCniDirectory?: string;
  /** Docker or ufw may have told iptables to drop what it forwards. */
  mayDropForwarded: boolean;
  /** Its link can go down and come back, and the kernel then forgets the routes over it. */
  mayLoseRoutes: boolean;
  /** The resolver file for pods. It must name a server, and not a loopback address. */
  podResolvConf: string;
  /** The interface that has the node's address. */
  device: string;
  /** Whether it is better off downloading than being sent files, unless the cluster file says. */
  prefersDownload: boolean;
  /** What the cloud controller knows it by. */
  providerId?: string;
}

/** What a platform hands over for each node: a booted system with systemd. */
export interface Machine {
  host: Host;
  /** Where the other nodes reach it. */
  address: string;
  /** The resource that creates or claims it. */
  resourceId: string;
  traits(step: Step): Promise<MachineTraits>;
  /** Whether its disk is known to hold nothing of the cluster. */
  isBlank(step: Step): Promise<boolean>;
  /** Paths whose files are on another machine, and so outlive this one. */
  sharedPaths?(step: Step): Promise<string[]>;
  /** Launchway created it, and can delete it even if it is unreachable. */
  isDisposable: boolean;
  /** Launchway can give it a new operating system, and so an empty disk. */
  isReinstallable?: boolean;
  /** Deletes or resets the machine. */
  release(step: Step): Promise<void>;
  /** Drops the connection to a machine that is rebooting. */
  reconnect?(): Promise<void>;
}
