import { expect } from 'vitest';
import { start } from '../support/cli.ts';
import { TestCluster } from '../support/test-cluster.ts';

export const ZONE = 'example.com';

export async function makeZone({ admin }, Name = ZONE, fields = {}) {
  const { HostedZone } = await admin.route53.createHostedZone({
    Name,
    CallerReference: crypto.randomUUID(),
    ...fields,
  });
  return HostedZone.Id.replace('/hostedzone/', '');
}

export const errorsOf = ({ result }) =>
  result.findings.filter(({ severity, code }) => severity === 'error' && code !== 'interrupted');

/** The denials, but for those on a controller's leftovers, after which `destroy` assumes the cleanup role. */
export const gapsIn = ({ denials }) =>
  denials.filter(
    ({ caller, action }) =>
      caller !== 'operator' ||
      !/:(Delete(LoadBalancer|TargetGroup|SecurityGroup|NetworkInterface|Volume)|RevokeSecurityGroupIngress)$/.test(
        action,
      ),
  );

/** A cluster file for an account of the rig. `charts` serves the stand-in for the cloud controller. */
export class AwsCluster extends TestCluster {
  account;

  constructor(account, charts, { name = 'qa', platform = {}, ...fields } = {}) {
    super(name, {
      platform: { type: 'aws', region: account.region, sshFrom: ['198.19.0.10'], ...platform },
      network: { plugin: 'routed' },
      workers: [{ name: 'general', count: 1 }],
      components: [{ use: 'aws-cloud-controller', repository: charts }],
      ...fields,
    });
    this.account = account;
    this.options = { env: account.env };
  }

  editPlatform(fields) {
    this.edit({ platform: { ...this.document.platform, ...fields } });
  }

  /** From now on the account allows only what `iam-policy` prints. */
  async underItsPolicy() {
    this.account.allow((await this.succeed('iam-policy')).result.policy);
    return this;
  }

  /** Where instances never boot: an apply that is interrupted once all that needs only AWS's API has been tried. */
  startBuilding(...args) {
    const run = start(this.folder, ['apply', '--yes', ...args], {
      ...this.options,
      onEvent: ({ type, id }) => type === 'finished' && id === 'surplus' && run.child.kill('SIGINT'),
    });
    return run;
  }

  async build(...args) {
    const outcome = await this.startBuilding(...args).done;
    expect(this.account.faults).toEqual([]);
    expect(errorsOf(outcome), outcome.stderr).toEqual([]);
    await this.account.settle();
    return outcome;
  }

  /** The changes that a plan has for AWS itself. */
  async cloudChanges() {
    const { plan } = await this.succeed('plan');
    const ofNodes =
      /^(host-key|host|runtime|programs|images|pod-network|api-proxy|kubelet|registration|certificates|floating-address|etcd-member|control-plane|join-token|worker-kit|workers|shrinking|component)\/|^(etcd|admin-access|kube-proxy|kubeadm-settings|coredns|backup-schedule|network-policy-warning|kube-network-policies)$/;
    return plan.changes.filter(({ id }) => !ofNodes.test(id));
  }

  /** The ID in AWS of what a resource has made. */
  awsId(id) {
    return this.state.platform.attempts[id].id;
  }

  async contentsAfterDestroy(...args) {
    await this.succeed('destroy', '--yes', ...args);
    await this.account.settle();
    expect(this.account.faults).toEqual([]);
    return this.account.contents();
  }
}
