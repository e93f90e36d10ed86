import type { OwnedResource, Teardown } from '../driver/cluster-driver.ts';
import { type Finding, finding, messageOf } from '../engine/finding.ts';
import { entryName } from '../kube/kubeconfig.ts';
import { filesWith, unmergeKubeconfig } from '../kube/kubeconfig-file.ts';

/** Adds what `kubeconfig --merge` wrote. It goes last, since kubectl is of use for as long as a destroy is stuck. */
export function withKubectlContext(teardown: Teardown, cluster: string): Teardown {
  const entry = { name: entryName(cluster), marks: teardown.kubeconfigMarks ?? [] };
  const id = `kubeconfig/${entry.name}`;
  // A file that cannot be written must not keep a cluster from being destroyed.
  const failures: Finding[] = [];
  const context = (paths: string[]): OwnedResource => ({
    id,
    needs: [],
    reason: `the cluster's context in ${paths.join(' and ')}`,
    observe: async () => paths,
    async remove() {
      for (const subject of paths) {
        await unmergeKubeconfig(subject, entry).catch((error: unknown) => {
          const cause = `the context ${entry.name} could not be removed: ${messageOf(error)}`;
          const fix = 'delete the context, its cluster and its user with `kubectl config`';
          failures.push(finding({ code: 'leftovers', subject, cause, fix }, 'warning'));
        });
      }
    },
  });
  return {
    ...teardown,
    async ownedResources(step, abandoned) {
      const [owned, paths] = await Promise.all([teardown.ownedResources(step, abandoned), filesWith(entry)]);
      if (failures.length > 0) return { ...owned, warnings: [...(owned.warnings ?? []), ...failures] };
      if (paths.length === 0) return owned;
      const others = owned.resources.map((each) => ({ ...each, needs: [...each.needs, id] }));
      return { ...owned, resources: [...others, context(paths)] };
    },
  };
}
