import type { ListedCluster, Listing } from '../../driver/provider.ts';
import type { Step } from '../../engine/step.ts';
import { isNodeContainer } from './context.ts';
import { findEngines, unsearched } from './engine/choose-engine.ts';
import { ENGINES } from './engine/engine.ts';
import { Inventory } from './engine/inventory.ts';
import type { EngineObject } from './engine/reports.ts';
import { projectOf } from './owned-resources.ts';
import { LABELS } from './ownership.ts';

/** Every cluster that has anything in an engine, found by its labels. */
export async function listClusters(step: Step): Promise<Listing> {
  const { engines, faults } = await findEngines(ENGINES, step);
  // `docker` may be an alias of Podman, or a client of its socket.
  const distinct = engines.filter(({ facts }, at) => engines.findIndex((each) => each.facts.id === facts.id) === at);
  const clusters = await Promise.all(
    distinct.map(async (engine) => {
      const objects = (await new Inventory(engine, '').everything(step)).filter(({ labels }) => labels[LABELS.uid]);
      const byUid = new Map(objects.map((object) => [object.labels[LABELS.uid], object]));
      return [...byUid].map(([uid, object]) =>
        describe(
          engine.name,
          object,
          objects.filter(({ labels }) => labels[LABELS.uid] === uid),
        ),
      );
    }),
  );
  return { clusters: clusters.flat(), findings: faults.map(unsearched) };
}

function describe(engine: string, example: EngineObject, objects: EngineObject[]): ListedCluster {
  const nodes = objects.filter(isNodeContainer);
  const running = nodes.filter(({ status }) => status === 'running').length;
  const isWhole = running === nodes.length;
  return {
    name: example.labels[LABELS.cluster] ?? '',
    uid: example.labels[LABELS.uid] ?? '',
    status: nodes.length === 0 ? 'incomplete' : running === 0 ? 'stopped' : isWhole ? 'running' : 'degraded',
    nodes: nodes.length,
    running,
    engine,
    createdFrom: projectOf(example),
  };
}
