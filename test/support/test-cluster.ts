import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { stringify } from 'yaml';
import { Cache, cacheFolder } from '../../src/artifacts/cache.ts';
import { THIS_ARCHITECTURE } from '../../src/artifacts/image-archive.ts';
import { openSource } from '../../src/artifacts/open-source.ts';
import { BINARIES } from '../../src/artifacts/source.ts';
import { resolvePins } from '../../src/config/pins.ts';
import { providerOf } from '../../src/providers/index.ts';
import { parseClusterFile } from '../../src/run/cluster-file.ts';
import { launchway, MAIN, output, quietStep, scratch, start } from './cli.ts';

export const podman = (...args) => output(['podman', ...args]);

/** Everything in the engine, asked for by the test itself. The sealed Podman starts out empty. */
export async function engineContents(engine = 'podman') {
  const names = async (...args) => (await output([engine, ...args])).split('\n').filter(Boolean).sort();
  const builtIn = ['podman', 'bridge', 'host', 'none'];
  return {
    containers: await names('ps', '--all', ...(engine === 'podman' ? ['--external'] : []), '--format', '{{.Names}}'),
    volumes: await names('volume', 'ls', '--quiet'),
    interfaces: (await output(['ip', '-brief', 'link'])).match(/^(podman|veth|br-)[^@ ]*/gm)?.sort() ?? [],
    networks: (await names('network', 'ls', '--format', '{{.Name}}')).filter((name) => !builtIn.includes(name)),
  };
}

/** So that the next apply builds the node image that has Kubernetes in it. */
export async function removeKubernetesImages() {
  const ids = await output(['podman', 'images', '--quiet', '--filter', 'reference=localhost/launchway/node:1.*']);
  if (ids) await output(['podman', 'rmi', ...ids.split('\n')]);
}

export const NOTHING = { containers: [], volumes: [], networks: [], interfaces: [] };

/** An attempt that hangs counts as failed: Node 20's fetch can, when its connection is closed at once. */
export function eventually(check, seconds = 120) {
  const attempt = () => Promise.race([check(), sleep(20_000, 'no answer', { ref: false })]);
  return expect.poll(attempt, { timeout: seconds * 1000, interval: 500 });
}

/** A cluster file in a folder of its own, with the means to run Launchway on it and to check on it. */
export class TestCluster {
  folder = scratch();
  options = {};
  name;
  document;

  constructor(name, fields = {}) {
    this.name = name;
    this.document = { apiVersion: 'launchway/v1', kind: 'Cluster', name };
    this.edit({ platform: { type: 'local' }, artifacts: { source: 'packages' }, ...fields });
  }

  edit(fields) {
    Object.assign(this.document, fields);
    writeFileSync(this.file, stringify(this.document));
  }

  get file() {
    return join(this.folder, 'cluster.yaml');
  }

  get stateFolder() {
    return join(this.folder, '.launchway', this.name);
  }

  get state() {
    const path = join(this.stateFolder, 'state.json');
    return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : undefined;
  }

  get engine() {
    return this.document.platform.engine ?? 'podman';
  }

  /** What differs from run to run in the files on its nodes. */
  variables(mirror?) {
    return {
      ...(this.state.platform.subnet && { subnet: this.state.platform.subnet.replace(/\.0\/24$/, '') }),
      ...(mirror && { mirror: mirror.fields.registries[0].mirror }),
    };
  }

  get spec() {
    return parseClusterFile(this.file, stringify(this.document), { checkPaths: false });
  }

  get nodes() {
    return (providerOf(this.spec).nodes?.named(this.spec) ?? []).map(({ name }) => name);
  }

  get source() {
    return openSource(resolvePins({ ...this.spec, artifacts: { source: 'packages' } }), new Cache(cacheFolder()));
  }

  run(...args) {
    return launchway(this.folder, args, this.options);
  }

  async succeed(...args) {
    const outcome = await this.run(...args);
    const errors = outcome.result?.findings.filter(({ severity }) => severity === 'error');
    expect(errors, outcome.stderr).toEqual([]);
    expect(outcome.status).toBe(0);
    return outcome;
  }

  apply(...args) {
    return this.succeed('apply', '--yes', ...args);
  }

  destroy() {
    return this.succeed('destroy', '--yes');
  }

  async plannedIds() {
    return (await this.succeed('plan')).plan.changes.map(({ id }) => id);
  }

  /** Signals the Launchway process alone, `delayMs` after the first event that `point` describes. */
  async interrupt(command, point, signal = 'SIGKILL') {
    const { type = 'started', id, delayMs = 0, once } = point;
    let signalledAt;
    let seen = once !== undefined;
    const run = start(this.folder, [command, '--yes'].flat(), {
      ...this.options,
      onEvent(event) {
        if (seen || event.type !== type || !(event.id ?? '').startsWith(id ?? '')) return;
        seen = true;
        void sleep(delayMs).then(() => {
          signalledAt = Date.now();
          run.child.kill(signal);
        });
      },
    });
    // For a moment that no event is sure to mark: a wait that ends at once is never announced.
    const watching = once && setInterval(() => once() && run.child.kill(signal), 50);
    const outcome = await run.done.finally(() => clearInterval(watching));
    expect(outcome.status, JSON.stringify(outcome.result)).toBe(signal === 'SIGKILL' ? signal : 130);
    return { ...outcome, stoppedInMs: Date.now() - signalledAt };
  }

  onNode(node, script) {
    return output([this.engine, 'exec', `${this.name}-${node}`, 'bash', '-ec', script]);
  }

  /** The container and the disk, as when a machine is lost. */
  async deleteNode(node) {
    await podman('rm', '--force', '--time', '0', `${this.name}-${node}`);
    await podman('volume', 'rm', `${this.name}-${node}`);
  }

  async kubeconfig(...args) {
    const path = join(scratch(), 'kubeconfig');
    writeFileSync(path, await output([process.execPath, MAIN, 'kubeconfig', '-f', this.file, ...args], this.options));
    return path;
  }

  /** Stock kubectl from outside the cluster, through the published port. */
  async kubectl(...kubeconfigArgs) {
    kubectlPath ??= cachedFile(this.source, 'kubernetes', 'kubectl');
    const [{ path }, kubeconfig] = await Promise.all([kubectlPath, this.kubeconfig(...kubeconfigArgs)]);
    const fixed = [path, '--kubeconfig', kubeconfig, '--cache-dir', join(this.folder, 'kubectl-cache')];
    return (...args) => output([...fixed, ...args]);
  }

  /** One of everything, one CA on every node, all nodes Ready, and nothing left to do. */
  async expectWhole() {
    const names = this.nodes.map((node) => `${this.name}-${node}`).sort();
    const { containers, volumes, networks } = await engineContents(this.engine);
    const own = (all) => all.filter((name) => name.startsWith(this.name));
    const { platform } = this.document;
    const balancer = (platform.loadBalancer ?? this.state.platform.defaults?.loadBalancer) && '_load-balancer';
    const registry = platform.registry && '_registry';
    const named = (...suffixes) => suffixes.filter(Boolean).map((suffix) => this.name + suffix);
    expect(own(containers)).toEqual([...names, ...named('_gateway', balancer, registry)]);
    expect(own(volumes)).toEqual([...names, ...named(registry)]);
    expect(own(networks)).toHaveLength(1);
    for (const node of this.nodes) {
      expect(await this.onNode(node, 'cat /etc/kubernetes/pki/ca.crt')).toBe(this.state.keys.cluster.cert.trim());
    }
    expect(await readyNodes(await this.kubectl())).toEqual(this.nodes.toSorted());
    expect(await this.plannedIds()).toEqual([]);
  }
}

let kubectlPath;

export function cachedFile(source, entry, name) {
  const needs = { architectures: [THIS_ARCHITECTURE], parts: BINARIES, images: ['busybox'], nodeRoot: true };
  const recipe = source.recipes(needs).find(({ key }) => key.startsWith(entry));
  return new Cache(cacheFolder()).file(recipe, name, quietStep());
}

export async function readyNodes(kubectl) {
  const { items } = JSON.parse(await kubectl('get', 'nodes', '-o', 'json'));
  return items
    .filter(({ status }) => status.conditions?.some((it) => it.type === 'Ready' && it.status === 'True'))
    .map(({ metadata }) => metadata.name)
    .sort();
}

export const workers = (count) => ({ workers: [{ name: 'general', count }] });

/** What `cp -a` of the project's folder gives: the file, the lock file and the state, as they are now. */
export function copyOf(cluster) {
  const copy = Object.assign(Object.create(Object.getPrototypeOf(cluster)), cluster);
  copy.folder = scratch();
  copy.document = structuredClone(cluster.document);
  cpSync(cluster.folder, copy.folder, { recursive: true });
  return copy;
}
