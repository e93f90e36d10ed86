import { defaultMinorOf } from '../../../config/versions.ts';
import { NAME_FIELD, SOFTWARE_GROUPS, VERSION_FIELD, workersGroup } from '../../../driver/form.ts';
import type { Provider } from '../../../driver/provider.ts';
import { KUBEADM_KEYS } from '../../../driver/schema.ts';
import { starterText } from '../../../driver/starter.ts';
import { storedSchema } from '../../../state/state.ts';
import { ACCOUNT_FIELDS, INSTANCE_FIELDS } from '../common/form.ts';
import { providerKinds } from '../common/provider-kinds.ts';
import { type EksSpec, eksSchema } from './schema.ts';
import { eksAdditions } from './spec/jenkins-x-components.ts';
import { eksFacts, NO_OWNER } from './spec/references.ts';
import { eksRecord } from './state.ts';
import { checkEks } from './validate.ts';

const SECTIONS = `kubernetes:
  version: "${defaultMinorOf('upstream')}" # raise it by one to upgrade

platform:
  type: eks # with credentials as the AWS CLI finds them; \`launchway iam-policy\` prints what they need
  region: eu-west-2
  # apiFrom: [203.0.113.0/24] # who may reach the API; left out, anyone
  # dns: { zone: example.com, subdomain: demo } # a zone in Route 53, and one to make under it
  # accessEntries: [{ principal: "arn:aws:iam::123456789012:role/developers", policy: view }]
  # buckets: [{ name: uploads }] # in values: \${launchway.buckets.uploads}

workers: # each pool is a managed node group
  - { name: general, min: 2, count: 3, max: 5, instanceType: m6i.large }

# gitops: # Jenkins X, with its roles, buckets and Vault
#   engine: jenkins-x
#   url: https://git.example.com/ops/cluster.git
#   username: bot
#   token: { env: GIT_TOKEN }`;

providerKinds.push(async () => (await import('./inventory.ts')).EKS_KINDS);

export const eksProvider: Provider<EksSpec> = {
  type: 'eks',
  title: 'Amazon EKS',
  schema: eksSchema,
  unusedKeys: [
    ...KUBEADM_KEYS,
    'kubernetes.flags',
    'kubernetes.kubeProxy',
    'network.plugin',
    'network.policyController',
    'network.podCidr',
  ],
  validate: checkEks,
  stateSchema: storedSchema.extend({ platform: eksRecord }),
  defaultPlugin: 'none',
  pins: (_spec, { addons }) => (addons ? { addons } : {}),
  components: eksAdditions,
  clusterFacts: (spec) => eksFacts(spec, NO_OWNER),
  open: async (run) => new (await import('./driver.ts')).EksDriver(run),
  async iamPolicy(spec) {
    const [{ eksGrantsFor }, { policyOf }] = await Promise.all([
      import('./operator-policy.ts'),
      import('../common/operator-policy.ts'),
    ]);
    return policyOf(eksGrantsFor(spec));
  },
  starter: {
    text: () => starterText(SECTIONS),
    questions: { 'platform.region': 'AWS region' },
    nextStep: 'with credentials for AWS, build the cluster',
  },
  form: [
    { title: 'Cluster', fields: { ...NAME_FIELD, ...VERSION_FIELD } },
    { title: 'AWS', fields: ACCOUNT_FIELDS },
    workersGroup(INSTANCE_FIELDS),
    ...SOFTWARE_GROUPS,
  ],
};
