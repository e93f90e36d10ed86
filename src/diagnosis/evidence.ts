import { z } from 'zod';
import { claim, deployment, event, node, pod, storageClass } from './evidence-objects.ts';

// The input of the rules. It is a stored format: `doctor --save` writes it, and `--from` reads it.

export const EVIDENCE_FORMAT_VERSION = 1;

const lines = z.array(z.string());

const finding = z.object({
  code: z.string(),
  severity: z.enum(['error', 'warning']),
  subject: z.string(),
  cause: z.string(),
  evidence: lines,
  fix: z.string(),
  reason: z.string().optional(),
  symptomOf: z.string().optional(),
});

/** The desired cluster. */
const intent = z.object({
  name: z.string(),
  /** Whether etcd has ever had a quorum. */
  isFounded: z.boolean(),
  network: z.string(),
  /** What enforces NetworkPolicy, or `none`. Absent if that is unknown. */
  policyController: z.string().optional(),
  /** Launchway did not create the cluster, and sees it only through its API. */
  isForeign: z.boolean(),
  /** CA certificates, as PEM. */
  authorities: z.object({ cluster: z.string(), etcd: z.string(), frontProxy: z.string() }),
  /** SANs that the API server's certificate must have, besides each node's own address. */
  apiNames: lines,
  nodes: z.array(z.object({ name: z.string(), address: z.string(), podCidr: z.string(), isControlPlane: z.boolean() })),
});

/** A result, or the error that prevented it. */
const attempt = <Shape extends z.ZodType>(value: Shape): z.ZodType<{ value?: z.output<Shape>; fault?: string }> =>
  z.object({ value: value.optional(), fault: z.string().optional() });

const nodeRecord = z.object({
  /** In milliseconds by the local clock. The node read its own clock between the two. */
  askedAt: z.number(),
  answeredAt: z.number(),
  /** The output of each command in collect/questions.ts. An absent one was not run. */
  answers: z.record(z.string(), lines),
  /** Why the commands could not be run on the node. */
  faults: z.array(finding),
  /** From "address:port" to how a connection to it ended: "open", or the error. */
  paths: z.record(z.string(), z.string()),
  /** The checks of /readyz that fail. */
  apiServer: attempt(lines).optional(),
  etcd: attempt(z.object({ hasLeader: z.boolean(), errors: lines, members: lines })).optional(),
});

const webhook = z.object({
  name: z.string(),
  /** As kubectl names it. */
  configuration: z.string(),
  createdAt: z.string(),
  /** As "namespace/name". */
  service: z.string().optional(),
  /** The backends, as "host:port". */
  targets: lines,
  /** The pods behind its Service that are not ready, as "namespace/name". */
  unready: lines,
});

const api = z.object({
  nodes: z.array(node).optional(),
  /** Only those that are not ready or have restarted. */
  pods: z.array(pod).optional(),
  /** Only warnings. */
  events: z.array(event).optional(),
  /** Only those that are not bound. */
  claims: z.array(claim).optional(),
  /** Bound PersistentVolumes whose node affinity matches no node. `claim` is the PVC, as "namespace/name". */
  strandedVolumes: z
    .array(
      z.object({
        name: z.string(),
        claim: z.string(),
        needs: z.array(z.object({ key: z.string(), operator: z.string(), values: lines.optional() })),
      }),
    )
    .optional(),
  storageClasses: z.array(storageClass).optional(),
  /** As "namespace/name". */
  networkPolicies: lines.optional(),
  /** Only those that cannot create pods. */
  deployments: z.array(deployment).optional(),
  /** Only those whose failurePolicy is not Ignore. */
  webhooks: z.array(webhook).optional(),
  /** The API server's error for a dry-run pod creation. */
  admission: z.string().optional(),
  /** By "namespace/name". */
  logs: z.record(z.string(), lines).optional(),
});

const endpoint = z.object({
  host: z.string(),
  port: z.number(),
  /** The addresses that it should route to. */
  targets: lines,
  addresses: lines,
  /** The first layer that fails from this machine, and its error. */
  failure: z.object({ layer: z.enum(['name', 'port', 'tls']), error: z.string() }).optional(),
  worksFromNode: z.boolean(),
});

const test = z.object({
  kind: z.enum(['rollout', 'start', 'dns', 'service', 'pod', 'large', 'policy']),
  from: z.string(),
  to: z.string().optional(),
  /** Absent if it passed. */
  fault: z.string().optional(),
});

export const evidenceSchema = z.object({
  formatVersion: z.literal(EVIDENCE_FORMAT_VERSION),
  takenAt: z.number(),
  cluster: intent,
  /** Findings of the run that saved the bundle, which may not show on any node. */
  reported: z.array(finding),
  /** Findings about the machines that only the provider can see. */
  platform: z.array(finding),
  nodes: z.record(z.string(), nodeRecord),
  api: api.optional(),
  endpoint: endpoint.optional(),
  trials: z.array(test),
  /** Each collector that failed, and why. */
  gaps: lines,
});

export type Evidence = z.output<typeof evidenceSchema>;
export type Intent = z.output<typeof intent>;
export type NodeRecord = z.output<typeof nodeRecord>;
export type ApiRecord = z.output<typeof api>;
export type WebhookRecord = z.output<typeof webhook>;
export type EndpointRecord = z.output<typeof endpoint>;
export type SmokeTestResult = z.output<typeof test>;

export const NO_INTENT: Intent = {
  name: '',
  isFounded: false,
  network: 'none',
  isForeign: false,
  authorities: { cluster: '', etcd: '', frontProxy: '' },
  apiNames: [],
  nodes: [],
};

export function promisesPolicies({ policyController = 'none' }: Intent): boolean {
  return policyController !== 'none';
}

export function blankEvidence(cluster: Intent): Evidence {
  return {
    formatVersion: EVIDENCE_FORMAT_VERSION,
    takenAt: Date.now(),
    cluster,
    reported: [],
    platform: [],
    nodes: {},
    trials: [],
    gaps: [],
  };
}
