// Plays the controllers whose images cannot be had, from a control plane's kubeconfig and with its role.
import { setTimeout as sleep } from 'node:timers/promises';
import { EC2 } from '@aws-sdk/client-ec2';
import { ElasticLoadBalancing } from '@aws-sdk/client-elastic-load-balancing';
import { Route53 } from '@aws-sdk/client-route-53';
import { issueCertificates } from './cert-manager.ts';
import { installed, publishCharts } from './charts.ts';
import { initialiseNodes, removeLostNodes } from './cloud-nodes.ts';
import { routePods } from './cloud-routes.ts';
import { balanceServices } from './cloud-services.ts';
import { publishHosts } from './external-dns.ts';
import { connectKube } from './kube.ts';

const ROUND_MS = 700;
const RESYNC_MS = 30_000;
const RETRY_MS = 3000;

const CONTROLLERS = {
  'aws-cloud-controller': [initialiseNodes, removeLostNodes, routePods, balanceServices],
  'external-dns': [publishHosts],
  'cert-manager': [issueCertificates],
};

export async function startStandIns({ account, dns, machines, running }) {
  const repository = await publishCharts(Object.keys(CONTROLLERS));
  const errors = [];
  const [connections, lastRuns] = [new Map(), new Map()];
  let isStopped = false;

  /** Calls AWS only when `input` has changed or some time has passed, as a controller with a work queue does. */
  async function whenDue(subject, input, act) {
    const [key, last] = [JSON.stringify(input), lastRuns.get(subject)];
    if (last?.key === key && Date.now() < last.dueAt) return;
    try {
      await act();
      lastRuns.set(subject, { key, dueAt: Date.now() + RESYNC_MS });
    } catch (error) {
      lastRuns.set(subject, { key, dueAt: Date.now() + RETRY_MS });
      note(subject, error);
    }
  }

  function note(subject, error) {
    const line = `${subject}: ${error.name}: ${error.message}`;
    if (!errors.includes(line)) errors.push(line);
  }

  async function findControlPlane() {
    for (const self of running()) {
      const kubeconfig = machines.read(self.id, '/etc/kubernetes/admin.conf');
      if (!kubeconfig) continue;
      try {
        if (connections.get(self.id)?.kubeconfig !== kubeconfig) {
          connections.set(self.id, connectKube(self.privateIp, kubeconfig));
        }
        const kube = connections.get(self.id);
        return { self, kube, charts: await installed(kube) };
      } catch {
        // It is not up yet, or no longer.
      }
    }
  }

  async function round() {
    const { self, kube, charts } = (await findControlPlane()) ?? {};
    if (!charts?.size) return;
    const aws = await clientsOf(account, self);
    const clusterTag = Object.keys(self.tags).find((key) => key.startsWith('kubernetes.io/cluster/'));
    const shared = { ...aws, kube, self, clusterTag, dns, running, whenDue };
    for (const [use, values] of charts) {
      for (const controller of CONTROLLERS[use]) {
        await controller({ ...shared, values }).catch((error) => note(use, error));
      }
    }
    for (const client of Object.values(aws)) client.destroy();
  }

  const rounds = (async () => {
    while (!isStopped) await Promise.all([round().catch((error) => note('stand-ins', error)), sleep(ROUND_MS)]);
  })();

  return {
    components: Object.fromEntries(Object.keys(CONTROLLERS).map((use) => [use, { use, repository: repository.url }])),
    errors,
    async stop() {
      isStopped = true;
      await rounds;
      for (const kube of connections.values()) kube.close();
      await repository.stop();
    },
  };
}

async function clientsOf(account, { id, role, zone }) {
  const credentials = { ...(await account.credentialsFor(role)) };
  const config = { endpoint: account.env.AWS_ENDPOINT_URL, region: zone.slice(0, -1), credentials };
  const clients = { ec2: new EC2(config), elb: new ElasticLoadBalancing(config), route53: new Route53(config) };
  // A container outlives its instance by a moment, and a terminated instance could change nothing.
  const whileRunning =
    (next, { commandName }) =>
    async (request) => {
      const isRunning = async () =>
        (await account.instances()).some((each) => each.id === id && each.state === 'running');
      if (/^(Describe|List|Get)/.test(commandName) || (await isRunning())) return next(request);
      throw new Error(`${id} no longer runs`);
    };
  for (const client of Object.values(clients)) client.middlewareStack.add(whileRunning, { step: 'initialize' });
  return clients;
}
