import { Failure, type Finding, type FindingText, finding } from '../../../engine/finding.ts';
import type { Step } from '../../../engine/step.ts';
import type { Context } from '../context.ts';
import { labelled } from '../owned-resources.ts';
import { ENGINES, Engine, type EngineName, probeEngine } from './engine.ts';
import { Inventory } from './inventory.ts';

export interface Choice {
  inventory: Inventory;
  /** Warnings about engines that might hold the cluster, but did not respond. */
  unsearched: Finding[];
}

/** The engine that holds the cluster, or else the first that can run one. */
export async function chooseEngine({ spec, stored }: Context, step: Step): Promise<Choice> {
  const record = stored?.platform;
  const named = record?.engine ?? spec.platform.engine;
  const candidates = named ? [named] : ENGINES;
  const { engines, faults } = await findEngines(candidates, step);
  const inventories = engines.map((engine) => new Inventory(engine, spec.name));

  for (const inventory of inventories) {
    if ((await labelled(inventory, spec.name, step)).length > 0) return { inventory, unsearched: [] };
  }
  const [inventory] = inventories;
  if (!inventory && faults.length > 0) throw new Failure(...faults);
  if (!inventory) {
    throw new Failure({
      code: 'engine-missing',
      subject: 'platform local',
      cause: `no container engine is on PATH (looked for ${candidates.join(' and ')})`,
      fix: 'install Podman (on Debian or Ubuntu: sudo apt-get install podman) or Docker',
    });
  }

  // Finding nothing in a different engine does not mean that the cluster is gone.
  const { name, facts } = inventory.engine;
  if (record && record.engineId !== facts.id) {
    throw new Failure({
      code: 'engine-changed',
      subject: name,
      cause: `the cluster was created in the engine at ${record.engineId}, but the current engine is at ${facts.id}`,
      fix: "switch back to that context or connection; if that engine is permanently gone, delete the cluster's state",
    });
  }
  const unreachable = faults.filter(({ code }) => code === 'engine-stopped' || code === 'engine-denied');
  return { inventory, unsearched: unreachable.map(unsearched) };
}

/** Those that can run nodes, and what is wrong with the others that are installed. */
export async function findEngines(
  names: readonly EngineName[],
  step: Step,
): Promise<{ engines: Engine[]; faults: FindingText[] }> {
  const probes = await Promise.all(names.map((name) => probeEngine(name, step)));
  return {
    engines: probes.filter((probe) => probe instanceof Engine),
    faults: probes.flatMap((probe) => (probe instanceof Engine ? [] : (probe ?? []))),
  };
}

export function unsearched(fault: FindingText): Finding {
  return finding({ ...fault, cause: `${fault.cause}, so it was not searched` }, 'warning');
}
