import { unsupported } from '../driver/cluster-driver.ts';
import type { Result } from '../engine/events.ts';
import type { Kubeconfig } from '../kube/kubeconfig.ts';
import { mergeKubeconfig } from '../kube/kubeconfig-file.ts';
import { openDriver } from '../run/drivers.ts';
import { type Options, operate } from '../run/operate.ts';

interface KubeconfigOptions extends Options {
  /** A user with no permissions until RBAC grants some. The default is an administrator. */
  user?: string;
  ttlMs?: number;
  merge?: boolean;
}

/** The kubeconfig holds a key, so it goes to `deliver` and never into an event or the log. */
export function kubeconfig(
  options: KubeconfigOptions,
  deliver: (config: Kubeconfig) => void,
): Promise<Result & { context?: string; expires?: string; mergedInto?: string }> {
  return operate({ command: 'kubeconfig' }, options, async (run) => {
    const driver = await openDriver(run);
    if (!driver.kubeconfig) throw unsupported(run);
    const { config, expires, findings } = await driver.kubeconfig(options);
    const result = { context: config['current-context'], expires, findings };
    if (options.merge) return { ...result, changes: 1, mergedInto: await mergeKubeconfig(config) };
    deliver(config);
    return result;
  });
}
