import { controlPlanesOf } from '../../../config/nodes.ts';
import { networkSection } from '../../../config/schema.ts';
import { CLUSTER_GROUP, NETWORK_GROUP, SOFTWARE_GROUPS, workersGroup } from '../../../driver/form.ts';
import { COUNT_QUESTIONS, kubeadmStarterText } from '../../../driver/starter.ts';
import { kubeadmProvider } from '../../../kubeadm/provider.ts';
import { ACCOUNT_FIELDS, INSTANCE_FIELDS } from '../common/form.ts';
import { clusterIdOf, shapesOf } from '../common/pools.ts';
import { ec2Schema } from './schema.ts';
import { CLOUD_CONTROLLER, managedApiName } from './spec.ts';
import { EC2_RECORD } from './state.ts';
import { checkEc2 } from './validate.ts';

const MACHINES = `platform:
  type: aws # EC2, with credentials as the AWS CLI finds them; \`launchway iam-policy\` prints what they need
  region: eu-west-2
  # profile: my-profile
  # os: ubuntu # or debian, or flatcar
  # vpc: { nat: one } # or per-zone; or none, for nodes with public addresses; or your own, by id and subnets
  # sshFrom: [203.0.113.0/24] # who may reach the bastion; left out, this machine's address
  # apiFrom: [203.0.113.0/24] # who may reach the API; left out, anyone
  # dns: { zone: example.com } # a public zone in Route 53; the API is then api.demo.example.com
  # tags: { team: platform }

controlPlane:
  count: 1 # or 3, to outlive the loss of one
  instanceType: t3.medium

workers: # each pool is an Auto Scaling group
  - name: general
    count: 2
    instanceType: t3.large
  # - { name: batch, min: 0, max: 10, spot: true, instanceTypes: [m6i.large, m5.large] }`;

const NETWORK = `  # Or calico or flannel; or routed, which uses the VPC's routes.
  plugin: cilium`;

export const ec2Provider = kubeadmProvider({
  type: 'aws',
  title: 'Amazon EC2',
  schema: ec2Schema.extend({
    network: networkSection
      .extend({
        plugin: networkSection.shape.plugin.meta({ ...networkSection.shape.plugin.meta(), default: 'cilium' }),
      })
      .prefault({}),
  }),
  unusedKeys: ['api.vip'],
  validate: checkEc2,
  features: { cloudController: CLOUD_CONTROLLER, allocatesPodCidrs: true },
  // Workers come and go by themselves.
  nodes: {
    named: controlPlanesOf,
    machines: (spec) => ({ architectures: shapesOf(spec).map(({ architecture }) => architecture) }),
  },
  defaultPlugin: 'cilium',
  pins: (_spec, { images }) => (images ? { images } : {}),
  record: EC2_RECORD,
  connect: async (context, step) => (await import('./infrastructure.ts')).connectToEc2(context, step),
  apiNames: (named, spec, record) =>
    [spec.api.endpoint ? undefined : managedApiName(spec), ...named, record?.balancerName].flatMap(
      (name) => name ?? [],
    ),
  cloudFacts({ platform: { region, dns } }, pins, state) {
    const { uid = 'UID', platform: record } = state ?? {};
    const zone = record ? record.hostedZone?.name : dns?.zone;
    const routesPods = pins.network.plugin === 'routed';
    return { aws: { region, clusterId: clusterIdOf(uid), routesPods, zone, zoneId: record?.hostedZone?.id } };
  },
  async iamPolicy(spec) {
    const { grantsFor, policyOf } = await import('../common/operator-policy.ts');
    return policyOf(grantsFor(spec));
  },
  starter: {
    text: () => kubeadmStarterText(MACHINES, { network: NETWORK }),
    questions: { 'platform.region': 'AWS region', ...COUNT_QUESTIONS },
    nextStep: 'with credentials for AWS, build the cluster',
  },
  form: [
    CLUSTER_GROUP,
    { title: 'AWS', fields: { ...ACCOUNT_FIELDS, 'platform.os': 'Operating system' } },
    {
      title: 'Control planes',
      fields: { 'controlPlane.count': 'Control planes', 'controlPlane.instanceType': 'Instance type' },
    },
    workersGroup(INSTANCE_FIELDS),
    NETWORK_GROUP,
    ...SOFTWARE_GROUPS,
  ],
});
