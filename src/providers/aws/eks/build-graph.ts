import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { lockFile } from '../../../config/lock-file.ts';
import { describeMove, movedPins } from '../../../config/pins.ts';
import { minorOf } from '../../../config/versions.ts';
import type { Artifacts } from '../../../driver/artifacts.ts';
import { planComponents } from '../../../driver/component-plan.ts';
import { editsSince, recordSettings } from '../../../driver/edits.ts';
import { askedFor, type ResourceGraph, summaryOf } from '../../../driver/graph.ts';
import type { Run } from '../../../driver/run.ts';
import { IDENTITY_ID, readState } from '../../../driver/state.ts';
import { createOrRepair } from '../../../engine/drift.ts';
import { Failure } from '../../../engine/finding.ts';
import type { Resource } from '../../../engine/resource.ts';
import { protectionChange, protectionOf, STATE_FORMAT_VERSION, type Stored } from '../../../state/state.ts';
import type { StateStore } from '../../../state/store.ts';
import { withRetries } from '../common/inventory/inventory.ts';
import { checkNamesakes } from '../common/inventory/owned-resources.ts';
import { API_ID, EksApi } from './api.ts';
import { decide } from './decide.ts';
import { behindFence, cloudResources } from './graph.ts';
import { checkEksState, eksContext, eksTarget, logInToEks } from './open.ts';
import { preflight } from './preflight.ts';
import { pinAddons } from './resources/addon.ts';
import { CLUSTERS } from './resources/cluster.ts';
import { STORAGE_CLASS_ID, storageClass } from './resources/storage-class.ts';
import type { EksSpec } from './schema.ts';
import { hasStorageClass } from './spec/implied.ts';
import type { EksContext, EksState } from './state.ts';

/** AWS's part, then the API, then the components, in one graph. */
export async function buildEksGraph(run: Run<EksSpec>, artifacts: Artifacts): Promise<ResourceGraph> {
  const { file, store, step } = run;
  const { spec } = file;
  const stored = await readState<EksState>(run);
  const { aws, locator } = await logInToEks(run, stored);
  const [pins, platform] = await withRetries(step, () =>
    Promise.all([pinAddons(aws, spec, artifacts.pins, stored?.pins, step), decide(aws, spec, stored?.platform, step)]),
  );
  const state: EksState = {
    formatVersion: STATE_FORMAT_VERSION,
    name: spec.name,
    uid: randomUUID(),
    ...stored,
    pins,
    platform,
    protect: protectionOf(spec, stored),
  };
  const context = eksContext(run, aws, state);
  await checkEksState(run, context.inventory, stored);

  const found = await preflight(context, step);
  const warnings = [...found, ...(await checkNamesakes(aws, locator, found, step))];
  const errors = found.filter(({ severity }) => severity === 'error');
  if (errors.length > 0) throw new Failure(...errors, ...warnings.filter((each) => !errors.includes(each)));

  const api = new EksApi(context, run, artifacts);
  const inCloud = cloudResources(context, api.kube);
  const hasClass = hasStorageClass(spec);
  // A chart's values may refer to any of them.
  const prerequisites = [
    API_ID,
    ...(hasClass ? [STORAGE_CLASS_ID] : []),
    ...inCloud.flatMap(({ id }) => (id === 'surplus' ? [] : id)),
  ];
  const target = eksTarget({ context, api }, prerequisites);
  const choice = { isRunning: platform.attempts[CLUSTERS.name]?.id !== undefined, lockNeeds: ['lock-file'] };
  const hasComponents = artifacts.components.length > 0 || Boolean(state.components?.length);
  const components = hasComponents ? await planComponents(run, artifacts, target, choice) : undefined;
  let isApplying = false;
  return {
    resources: [
      lockFile(file.path, pins),
      identity(store, context),
      ...behindFence(run, context, inCloud),
      api.resource(() => isApplying),
      ...(hasClass ? [storageClass(api.kube)] : []),
      ...(components?.resources ?? []),
    ],
    about: {
      ...summaryOf(run, artifacts),
      version: minorOf(pins.kubernetes),
      runningVersion: stored && minorOf(stored.pins.kubernetes),
    },
    edits: editsSince(run, state),
    desired: [askedFor(spec, []), pins, components?.desired],
    warnings: [...warnings, ...(components?.warnings ?? [])],
    begin() {
      isApplying = true;
    },
    async finish({ findings }) {
      if (findings.length === 0) await recordSettings(run, context.stateHandle);
      await run.fence.publish();
      return { findings: [] };
    },
  };
}

/** The cluster's UID, recorded before anything that carries it is created. EKS keeps the keys. */
function identity(store: StateStore, { stateHandle }: EksContext): Resource<Stored> {
  return {
    id: IDENTITY_ID,
    needs: [],
    observe: () => store.read(),
    diff: createOrRepair("generate the cluster's UID", (stored) => {
      const moved = movedPins(stored.pins, stateHandle.state.pins);
      const fixed = moved.find(({ name }) => name === 'network.serviceCidr');
      if (fixed) {
        const cause = `the cluster was created with ${fixed.from}, and EKS cannot change that`;
        throw new Failure({ code: 'change-unsupported', subject: fixed.name, cause, fix: 'undo the edit' });
      }
      const isSame = isDeepStrictEqual(stored.platform, stateHandle.state.platform);
      const reasons = [
        ...protectionChange(stored, stateHandle.state),
        ...moved.map(describeMove),
        ...(isSame ? [] : ['record the new platform settings']),
      ];
      return reasons.join('; ') || undefined;
    }),
    reconcile: () => stateHandle.record({}),
  };
}
