import { ADD_ONS, type AddOnSetting, addOnSettings } from '../config/add-ons.ts';
import type { Pins } from '../config/pins.ts';
import type { ClusterSpec } from '../config/schema.ts';
import { Failure } from '../engine/finding.ts';
import { ARCHITECTURES, type Architecture } from './image-archive.ts';
import { BINARIES, type Needs, PARTS, type Source, SYSTEM_IMAGES } from './source.ts';

/** What is known about a platform's machines without connecting to them. */
export interface MachineKind {
  /** Left out where only the machines themselves can tell. */
  architectures?: Architecture[];
  /** Launchway builds their root file system. */
  areContainers?: boolean;
  /** Present if they can have a default StorageClass on their own disks. */
  defaultStorage?: AddOnSetting;
}

/** The artifacts that a cluster file needs from a source. `asked` is from --arch. */
export function needsOf(
  spec: ClusterSpec,
  { architectures = ['amd64'], areContainers = false, defaultStorage }: MachineKind,
  { pins, source }: { pins: Pins; source: Pick<Source, 'nodeRoot' | 'imageNames'> },
  asked: string[] = [],
): Needs {
  const settings = addOnSettings(spec, pins.network.plugin, defaultStorage);
  const addOns = ADD_ONS.filter(
    (name) => source.imageNames[name] && (settings[name].asked ?? settings[name].isDefault),
  );
  return {
    architectures: [...new Set(asked.length > 0 ? asked.map(architectureNamed) : architectures)],
    parts: [...(areContainers && source.nodeRoot ? BINARIES : PARTS)],
    images: [...SYSTEM_IMAGES.filter((image) => image !== 'keepalived' || spec.api.vip !== undefined), ...addOns],
    nodeRoot: areContainers,
  };
}

function architectureNamed(name: string): Architecture {
  const architecture = ARCHITECTURES.find((each) => each === name);
  if (architecture) return architecture;
  const cause = `${JSON.stringify(name)} is not a supported architecture`;
  const fix = `use ${ARCHITECTURES.join(' or ')}, or both separated by a comma`;
  throw new Failure({ code: 'usage', subject: '--arch', cause, fix });
}
