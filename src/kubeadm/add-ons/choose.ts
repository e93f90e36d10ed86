import { ADD_ONS, type AddOn, addOnSettings } from '../../config/add-ons.ts';
import { type Artifacts, machineKindOf } from '../../driver/artifacts.ts';
import type { Run } from '../../driver/run.ts';
import { Failure, type FindingText } from '../../engine/finding.ts';
import { type Kernel, policyFault } from '../../host/kernel.ts';
import { isIn } from '../../state/lifecycle.ts';
import type { State } from '../../state/state.ts';

export interface AddOnChoice {
  addOns: AddOn[] | undefined;
  /** One for each default that a new cluster cannot have. */
  notices: string[];
}

const WORDING: Record<AddOn, { key: string; off: string; without: string }> = {
  'kube-network-policies': { key: 'network.policyController', off: 'none', without: 'NetworkPolicy is not enforced' },
  'local-path-provisioner': {
    key: 'platform.defaultStorage',
    off: 'false',
    without: 'The cluster has no default StorageClass',
  },
};

/** The cluster file wins. Where it is silent, a running cluster keeps what it has, and a new one gets the defaults. */
export async function chooseAddOns(
  run: Pick<Run, 'file' | 'platform'>,
  { pins, source }: Pick<Artifacts, 'pins' | 'source'>,
  stored: State | undefined,
  kernels: () => Promise<Kernel[]> | undefined,
): Promise<AddOnChoice> {
  const settings = addOnSettings(run.file.spec, pins.network.plugin, machineKindOf(run).defaultStorage);
  const running = isIn(stored, 'running') ? (stored?.addOns ?? []) : undefined;

  async function obstacleTo(name: AddOn): Promise<Omit<FindingText, 'subject'> | undefined> {
    if (!source.imageNames[name]) {
      const cause = `source \`${pins.source}\` has no image of ${name}`;
      return {
        code: 'source-unavailable',
        cause,
        fix: 'use source `upstream`, or a bundle packed from it with this file',
      };
    }
    // Nothing about a kernel may keep a running cluster from being repaired.
    if (name !== 'kube-network-policies' || running?.includes(name)) return undefined;
    const lack = (await kernels())?.map(policyFault).find(Boolean);
    return lack
      ? { code: 'kernel-unsuitable', cause: `${lack}, which ${name} needs`, fix: 'use another kernel' }
      : undefined;
  }

  const addOns: AddOn[] = [];
  const notices: string[] = [];
  for (const name of ADD_ONS) {
    const required = settings[name].asked ?? running?.includes(name);
    if (!(required ?? settings[name].isDefault)) continue;
    const obstacle = await obstacleTo(name);
    const { key, off, without } = WORDING[name];
    if (!obstacle) addOns.push(name);
    else if (!required) notices.push(`${without}, because ${obstacle.cause}.`);
    else throw new Failure({ ...obstacle, subject: key, fix: `${obstacle.fix}; or set ${key} to ${off}` });
  }
  return { addOns: addOns.length > 0 ? addOns : undefined, notices };
}

/** For a plan. */
export function addOnChanges(stored: Pick<State, 'addOns'>, wanted: Pick<State, 'addOns'>): string[] {
  return ADD_ONS.flatMap((name) => {
    const [had, has] = [stored, wanted].map(({ addOns = [] }) => addOns.includes(name));
    return had === has ? [] : `turn ${name} ${has ? 'on' : 'off'}`;
  });
}
