import { abbreviated } from '../../engine/counted.ts';
import type { Step } from '../../engine/step.ts';
import type { DynamicClient } from '../../kube/dynamic-client.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { collectionOf } from '../helm/crds.ts';
import type { Drift } from '../helm/drift.ts';
import type { History } from '../helm/records.ts';
import { isCrd, subtract, titleOf } from '../manifests.ts';
import { dataOwnedBy, pvcsDeletedByScaleDown } from './dependants.ts';
import { isSecret, lostKeys } from './secret-losses.ts';

const MAX_NAMED = 5;

/** What an install, a repair, an upgrade or an uninstall does to live objects. */
export interface Impact {
  history?: History;
  deleted: KubeObject[];
  changed?: Drift[];
  /** The release's objects and hooks afterwards, if they are rendered anew. */
  rendered?: KubeObject[];
  /** Whether a custom resource is deleted anyway. By default, those among `deleted`. */
  isAlsoDeleted?: (live: KubeObject) => boolean;
}

/** The data that would be lost for good, whether Launchway, Helm or a controller deletes it. */
export async function lossOf(impact: Impact, api: DynamicClient, step: Step): Promise<string | undefined> {
  const { history, deleted, changed = [], rendered = [] } = impact;
  const { namespace } = api;
  const { isAlsoDeleted = ({ metadata }) => deleted.some((each) => each.metadata.uid === metadata.uid) } = impact;
  const indirect = await Promise.all([
    dataOwnedBy(deleted, api, step),
    ...changed.map((each) => pvcsDeletedByScaleDown(each, api, step)),
  ]);
  const overwritten = changed.flatMap(({ live }) => (live && isSecret(live) ? live : []));
  const successors = [...changed.map(({ after }) => after), ...rendered];

  const hasObjects = async (crd: KubeObject): Promise<boolean> => {
    const collection = collectionOf(crd);
    // Objects of a CRD with no served version cannot be counted.
    if (!collection) return true;
    for await (const page of api.kube.pages<KubeObject>(collection, step)) if (!page.every(isAlsoDeleted)) return true;
    return false;
  };

  const losses = await Promise.all(
    subtract([...deleted, ...indirect.flat(), ...overwritten], [], namespace).map(async (live) => {
      if (/^PersistentVolume(Claim)?$/.test(live.kind)) return `the data in ${titleOf(live)}`;
      if (live.kind === 'Namespace') return `everything in ${titleOf(live)}`;
      if (isSecret(live)) {
        const keys = lostKeys(live, { history, namespace, successors });
        return keys.length > 0 ? `${titleOf(live)} (${abbreviated(keys, MAX_NAMED)})` : [];
      }
      return isCrd(live) && (await hasObjects(live)) ? `all ${live.metadata.name}` : [];
    }),
  );
  return abbreviated(losses.flat(), MAX_NAMED) || undefined;
}
