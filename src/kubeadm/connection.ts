import { similar } from '../config/explain.ts';
import { Collector } from '../diagnosis/collect/collector.ts';
import type { Intent } from '../diagnosis/evidence.ts';
import type { Run } from '../driver/run.ts';
import { Failure } from '../engine/finding.ts';
import type { Step } from '../engine/step.ts';
import type { Host } from '../host/host.ts';
import { parseHostPort } from '../net/address.ts';
import type { State } from '../state/state.ts';
import { StateHandle } from '../state/store.ts';
import { policyControllerOf } from './add-ons/policy-controller.ts';
import { Access } from './control-plane/access.ts';
import type { Infrastructure, KubeadmPlatform } from './infrastructure.ts';
import { intentOf } from './intent.ts';
import type { Machine } from './node/machine.ts';
import { secretsOf } from './pki/trust.ts';
import { apiNamesOf } from './settings.ts';

/** The connections to one cluster, as its state describes it. Nothing connects to a node until it is asked something. */
export class Connection {
  readonly run: Run;
  readonly platform: KubeadmPlatform;
  readonly infrastructure: Infrastructure;
  readonly stateHandle: StateHandle;
  readonly access: Access;

  constructor(run: Run, platform: KubeadmPlatform, infrastructure: Infrastructure, state: State) {
    this.run = run;
    this.platform = platform;
    this.infrastructure = infrastructure;
    this.stateHandle = new StateHandle(state, run.writer());
    this.access = new Access(state, this.controlPlanes);
    run.atEnd(() => this.access.close());
    for (const secret of [...secretsOf(state), ...(platform.record.secrets?.(state.platform) ?? [])]) {
      run.redactor.learn(secret);
    }
  }

  get state(): State {
    return this.stateHandle.state;
  }

  get controlPlanes(): Host[] {
    return Object.entries(this.state.nodes).flatMap(([name, { role }]) =>
      role === 'control-plane' ? this.machine(name).host : [],
    );
  }

  /** They can grow during a run, as when a load balancer gets its name. */
  get apiNames(): string[] {
    return apiNamesOf(this.run.file.spec, this.platform, this.state.platform);
  }

  machine(name: string): Machine {
    return this.infrastructure.machine(this.state, name);
  }

  async requireStarted(): Promise<void> {
    const stopped = await this.infrastructure.stopped?.(this.state, this.run.step);
    if (stopped) throw new Failure(stopped);
  }

  /** The role of each node that the state names, and then of any that a cloud has started. */
  async roles(step: Step): Promise<Map<string, string>> {
    const workers = (await this.infrastructure.cloud?.workers(this.state, step)) ?? [];
    const named = Object.entries(this.state.nodes).map(([name, { role }]) => ({ name, role }));
    return new Map([...named, ...workers].map(({ name, role }) => [name, role]));
  }

  collector(): Collector {
    const { infrastructure, access, state, platform } = this;
    const { cloud } = infrastructure;
    const machineOf = (name: string): Machine => infrastructure.machine(state, name);
    const intent = (pooled: string[]): Intent => ({
      ...intentOf(this.state, (name) => machineOf(name).address, this.apiNames, pooled, platform.features),
      policyController: policyControllerOf(this.run.file.spec, this.state),
    });
    const { host = '', port } = parseHostPort(infrastructure.endpoint(state)) ?? {};
    const controlPlanes = intent([]).nodes.flatMap(({ isControlPlane, address }) => (isControlPlane ? address : []));
    const fixed = { host, port: Number(port), targets: [this.run.file.spec.api.vip ?? [], controlPlanes].flat() };
    return new Collector({
      intent,
      hosts: Object.keys(state.nodes).map((name) => machineOf(name).host),
      pooledHosts: async (step) => ((await cloud?.workers(state, step)) ?? []).map(({ name }) => machineOf(name).host),
      apiServer: (node) => access.apiServer(node),
      etcd: (node) => access.etcd([node]),
      endpoint: async (step) => (cloud ? cloud.servedEndpoint(this.state, step) : fixed),
    });
  }
}

export function unknownNode(subject: string, names: string[]): Failure {
  const guess = similar(subject, names);
  const fix = guess ? `did you mean ${guess}?` : `the nodes are ${names.join(', ')}`;
  return new Failure({ code: 'usage', subject, cause: 'the cluster has no such node', fix });
}
