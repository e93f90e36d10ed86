import {
  APPLY_NAME,
  deleteTestObjects,
  PODS,
  PORT,
  SERVICES,
  testPodSpec,
  testService,
} from '../diagnosis/smoke-test/objects.ts';
import type { Step } from '../engine/step.ts';
import { CLUSTER_DOMAIN } from '../host/layout.ts';
import { sh } from '../host/shell.ts';
import { SYSTEM_NAMESPACE } from '../kube/objects.ts';
import type { Clients, Desired, Topology } from './cluster.ts';
import type { Node } from './node/node.ts';

export type Testable = Pick<Desired, 'source'> & Topology & Clients;

const LABELS = { app: APPLY_NAME };
export const SMOKE_TEST_SELECTOR = `app=${APPLY_NAME}`;

/** The kubelet asks once a second, so the answer is held back for most of that while the test has not passed. */
const PROBE = sh`#!/bin/sh
for _ in 1 2 3 4 5 6 7 8; do [ -e /tmp/passed ] || sleep 0.1; done
[ -e /tmp/passed ] && echo 'Status: 200 OK' || echo 'Status: 503 Service Unavailable'; echo`;

/** Creates a pod on each node. It turns Ready once it has reached the API's Service, and another node's pod by Service name. */
export async function startSmokeTest(cluster: Testable, step: Step): Promise<void> {
  const { kube } = cluster.access;
  await deleteTestObjects(kube, [PODS], SMOKE_TEST_SELECTOR, step);
  await kube.apply(testService(APPLY_NAME, LABELS, { selector: LABELS, publishNotReadyAddresses: true }), step);
  for (const node of cluster.nodes) await kube.create(PODS, testPod(cluster, node), step);
}

export function clearSmokeTest({ access }: Clients, step: Step): Promise<void> {
  return deleteTestObjects(access.kube, [SERVICES, PODS], SMOKE_TEST_SELECTOR, step);
}

function testPod({ nodes, source }: Testable, node: Node): object {
  const url = `http://${APPLY_NAME}.${SYSTEM_NAMESPACE}.svc.${CLUSTER_DOMAIN}:${PORT}/node`;
  const unwanted = nodes.length > 1 ? node.name : '';
  const script = sh`
    cd /tmp; echo ${node.name} >node; mkdir cgi-bin; echo ${PROBE.text} >cgi-bin/ready; chmod +x cgi-bin/ready
    httpd -p ${PORT}
    until timeout 3 nc "$KUBERNETES_SERVICE_HOST" "$KUBERNETES_SERVICE_PORT" </dev/null; do
      echo "no connection to the API's Service at $KUBERNETES_SERVICE_HOST"; sleep 0.2
    done
    ask() {
      answer=$(timeout 3 wget -qO- ${url}) || { [ $? != 143 ] || echo "no answer within 3 s from DNS or from" ${url}; return; }
      [ "$answer" = ${unwanted} ] || echo "reached $answer" | tee passed
    }
    # A lookup from before DNS was up takes a second to fail, so the first few overlap. More would swamp a slow node.
    for _ in $(seq 16); do [ -e passed ] || { ask & sleep 0.25; }; done; wait
    until [ -e passed ]; do ask; sleep 0.2; done
    sleep 600`;
  return {
    metadata: { generateName: `${APPLY_NAME}-`, labels: LABELS },
    spec: {
      ...testPodSpec(source.imageNames.busybox, script, {
        httpGet: { path: '/cgi-bin/ready', port: PORT },
        periodSeconds: 1,
        // On a slow node the probe's shell takes longer than the default of a second, and abandoned ones would pile up.
        timeoutSeconds: 10,
      }),
      nodeName: node.name,
      restartPolicy: 'Never',
      // A new cluster gets its default ServiceAccount late. No token is mounted.
      serviceAccountName: 'coredns',
      dnsConfig: {
        options: [
          { name: 'ndots', value: '1' },
          { name: 'timeout', value: '1' },
          { name: 'attempts', value: '1' },
        ],
      },
    },
  };
}
