import { fileURLToPath } from 'node:url';
import { allReleases } from '../../../components/inventory.ts';
import { hideInstalledSecrets } from '../../../components/secret-values.ts';
import { collectThroughApi } from '../../../diagnosis/collect/collector.ts';
import type { Evidence } from '../../../diagnosis/evidence.ts';
import type { TrafficTest } from '../../../diagnosis/smoke-test/traffic-test.ts';
import type { Artifacts } from '../../../driver/artifacts.ts';
import {
  type ClusterDriver,
  type ComponentAccess,
  emptyEvidence,
  type IssuedKubeconfig,
  type Teardown,
} from '../../../driver/cluster-driver.ts';
import type { ClusterStatus } from '../../../driver/cluster-status.ts';
import type { ResourceGraph } from '../../../driver/graph.ts';
import { trafficTestBy } from '../../../driver/kubectl.ts';
import type { Run } from '../../../driver/run.ts';
import { readState, requireState } from '../../../driver/state.ts';
import { Failure, type Finding, findingsOf } from '../../../engine/finding.ts';
import { Memo } from '../../../engine/memo.ts';
import { fresh, type Step } from '../../../engine/step.ts';
import { entryName } from '../../../kube/kubeconfig.ts';
import { parseState, type Stored } from '../../../state/state.ts';
import { bucketReplica } from '../common/bucket-replica.ts';
import { ownedResourcesByName, ownedResourcesIn } from '../common/inventory/owned-resources.ts';
import { eksNameOf } from '../common/pools.ts';
import { kubeconfigFor } from './api.ts';
import { buildEksGraph } from './build-graph.ts';
import { faultsIn } from './diagnosis/faults.ts';
import { eksInventory } from './inventory.ts';
import { checkEksState, eksTarget, logInToEks, openEks } from './open.ts';
import type { EksSpec } from './schema.ts';
import type { EksState } from './state.ts';
import { eksStatus } from './status.ts';

const MAIN = fileURLToPath(new URL('../../../cli/main.js', import.meta.url));

/** A cluster whose control plane and nodes EKS runs. */
export class EksDriver implements ClusterDriver {
  readonly #run: Run<EksSpec>;
  readonly #opened = new Memo((artifacts?: Artifacts) => openEks(this.#run, artifacts));

  constructor(run: Run<EksSpec>) {
    this.#run = run;
  }

  graph(artifacts: Artifacts): Promise<ResourceGraph> {
    return buildEksGraph(this.#run, artifacts);
  }

  async componentAccess(artifacts: Artifacts): Promise<ComponentAccess> {
    return { target: eksTarget(await this.#opened.get(artifacts)), prerequisites: [] };
  }

  async installedReleases(artifacts: Artifacts): ReturnType<ClusterDriver['installedReleases']> {
    if (!(await readState(this.#run))) return undefined;
    const { target } = await this.componentAccess(artifacts);
    return { kube: target.kube, entries: await allReleases(target, this.#run.step) };
  }

  async collect(step: Step): Promise<Evidence> {
    const run = this.#run;
    const { context, api } = await this.#opened.get();
    const [faults, apiFaults] = await Promise.all([
      faultsIn(context, fresh(step)),
      api.check(step).catch((error: unknown) => findingsOf(error, 'API')),
    ]);
    if (apiFaults) return emptyEvidence(run, [...faults, ...apiFaults]);
    await hideInstalledSecrets(api.kube, run.redactor, step);
    return { ...(await collectThroughApi(context.state.name, api.kube, step)), reported: faults };
  }

  async trafficTest(): Promise<TrafficTest> {
    const run = this.#run;
    const { api } = await this.#opened.get();
    return trafficTestBy(await api.address(run.step), run, api.kube, run.file.spec.platform.trialImage);
  }

  async teardown(): Promise<Teardown> {
    const run = this.#run;
    const stored = await readState<EksState>(run);
    const { aws, locator } = await logInToEks(run, stored);
    if (!stored) {
      await run.fence.check(stored, [], run.step);
      return { ownedResources: (step, allowed) => ownedResourcesByName(aws, locator, allowed, step) };
    }
    await checkEksState(run, eksInventory(aws, stored), stored, { isDestroying: true });
    return {
      ownedResources: (step, allowed) => ownedResourcesIn(eksInventory(aws, stored), allowed, step),
      kubeconfigMarks: [eksNameOf(stored.name, stored.uid)],
    };
  }

  async status(): Promise<{ cluster: ClusterStatus; findings: Finding[] }> {
    return eksStatus(this.#run, await this.#opened.get());
  }

  /** It holds no secret: kubectl runs this Launchway for each token, with whatever credentials it then has. */
  async kubeconfig({ user, ttlMs }: { user?: string; ttlMs?: number }): Promise<IssuedKubeconfig> {
    if ((user ?? ttlMs) !== undefined) {
      const cause = 'a kubeconfig for EKS acts as whoever has the AWS credentials, and does not expire';
      throw new Failure({
        code: 'usage',
        subject: '--user, --ttl',
        cause,
        fix: 'give others access with platform.accessEntries',
      });
    }
    const { context } = await this.#opened.get();
    const { region, profile } = context.spec.platform;
    const command = [
      process.execPath,
      MAIN,
      'token',
      context.clusterId,
      `--region=${region}`,
      ...(profile ? [`--profile=${profile}`] : []),
    ];
    return { config: await kubeconfigFor(context, entryName(context.state.name), command, this.#run.step) };
  }

  /** The cluster's bucket keeps a copy. */
  async newerState(): Promise<Stored | undefined> {
    const run = this.#run;
    const { step } = run;
    const stored = await requireState<EksState>(run);
    const inventory = eksInventory((await logInToEks(run, stored)).aws, stored);
    try {
      await checkEksState(run, inventory, stored);
      return undefined;
    } catch (error) {
      if (!(error instanceof Failure) || error.findings[0]?.code !== 'state-behind') throw error;
      const replica = bucketReplica(inventory, stored.uid);
      return parseState(JSON.stringify((await replica.keptState(step)) ?? null), replica.name);
    }
  }
}
