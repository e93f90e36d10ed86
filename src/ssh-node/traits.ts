import { architectureNamed } from '../artifacts/image-archive.ts';
import type { Facts } from '../host/facts.ts';
import type { MachineTraits } from '../kubeadm/node/machine.ts';
import { SYSTEM_FILES } from './system-files.ts';

export function traitsOf(facts: Facts, address: string): MachineTraits {
  const { programs, resolvers } = facts;
  // With systemd-resolved the first file names its stub, and the second the real servers.
  const [usable] = [...resolvers].find(([, servers]) => servers.length > 0 && !servers.some(isLoopback)) ?? [];
  return {
    architecture: architectureNamed(facts.machine),
    sharesKernel: facts.isContainer,
    hasSwap: facts.hasSwap,
    readOnlyUsr: facts.readOnlyUsr,
    hasContainerd: facts.containerd !== undefined,
    mayDropForwarded: programs.has('dockerd') || programs.has('ufw'),
    mayLoseRoutes: true,
    podResolvConf: usable ?? SYSTEM_FILES.resolver,
    device: facts.addresses.find((each) => each.address === address)?.device ?? '',
    prefersDownload: true,
  };
}

function isLoopback(server: string): boolean {
  return /^(127\.|::1$|0\.0\.0\.0$)/.test(server);
}
