import prettyBytes from 'pretty-bytes';
import { type Finding, finding } from '../../engine/finding.ts';
import type { Step } from '../../engine/step.ts';
import type { State } from '../../state/state.ts';
import type { Engine } from './engine.ts';
import { LOOPBACK } from './gateway.ts';
import { isFreePort } from './placement.ts';
import { gatewayName, type Site } from './site.ts';

const MIB = 1024 * 1024;
const IDLE_MEMORY = { 'control-plane': 900 * MIB, worker: 300 * MIB };
const LEAST_CPUS = 2;

export function checkSize({ name, facts }: Engine, nodes: State['nodes']): Finding[] {
  const roles = Object.values(nodes).map(({ role }) => role);
  const memory = roles.reduce((sum, role) => sum + IDLE_MEMORY[role], 0);
  if (facts.memoryBytes >= memory && facts.cpus >= LEAST_CPUS) return [];
  const size = (cpus: number, bytes: number): string => `${cpus} CPUs and ${prettyBytes(bytes, { binary: true })}`;
  return [
    finding({
      code: 'engine-too-small',
      subject: name,
      cause: `it has ${size(facts.cpus, facts.memoryBytes)}, and ${roles.length} nodes need ${size(LEAST_CPUS, memory)}`,
      fix: "ask for fewer nodes, or enlarge the engine (Docker Desktop's Resources, or `podman machine set`)",
    }),
  ];
}

export async function checkPorts({ inventory, ports, state }: Site, step: Step): Promise<Finding[]> {
  const gateway = await inventory.find('container', gatewayName(state.name), step);
  const findings: Finding[] = [];
  for (const { host } of ports) {
    if (gateway?.ports.includes(host) || (await isFreePort(host))) continue;
    const fix = 'stop the program that has it, or choose another under platform.ports';
    findings.push(finding({ code: 'port-taken', subject: `${LOOPBACK}:${host}`, cause: 'the port is in use', fix }));
  }
  return findings;
}
