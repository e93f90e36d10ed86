import type { ListedCluster } from '../driver/provider.ts';
import type { Result } from '../engine/events.ts';
import { PROVIDERS } from '../providers/index.ts';
import { type Options, operateAlone } from '../run/operate.ts';

/** The clusters on this machine, from any folder. */
export function list(options: Options): Promise<Result & { clusters?: ListedCluster[] }> {
  return operateAlone('list', options, async (step) => {
    const listings = await Promise.all(PROVIDERS.flatMap((provider) => provider.list?.(step) ?? []));
    return {
      clusters: listings.flatMap(({ clusters }) => clusters).sort((one, other) => one.name.localeCompare(other.name)),
      findings: listings.flatMap(({ findings }) => findings),
    };
  });
}
