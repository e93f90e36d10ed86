import { z } from 'zod';

// The fields of Kubernetes objects that count as evidence. All others are dropped as they are read,
// so no environment, argument or annotation, any of which may hold a secret, is ever kept.

const text = z.string().optional();

const metadata = z.object({
  name: z.string(),
  namespace: z.string().default(''),
  uid: z.string(),
  creationTimestamp: z.string(),
  deletionTimestamp: text,
  ownerReferences: z.array(z.object({ kind: z.string() })).default([]),
});

const conditions = z
  .array(
    z.object({
      type: z.string(),
      status: z.string(),
      reason: text,
      message: text,
      lastTransitionTime: text.nullable(),
    }),
  )
  .default([]);

const termination = z
  .object({ exitCode: z.number(), reason: text, message: text, finishedAt: text.nullable() })
  .optional();

const containerStatus = z.object({
  name: z.string(),
  image: z.string(),
  ready: z.boolean(),
  restartCount: z.number(),
  state: z
    .object({
      waiting: z.object({ reason: text, message: text }).optional(),
      running: z.object({ startedAt: text.nullable() }).optional(),
      terminated: termination,
    })
    .default({}),
  lastState: z.object({ terminated: termination }).default({}),
});

export const node = z.object({ metadata, status: z.object({ conditions }) });

export const pod = z.object({
  metadata,
  spec: z.object({
    nodeName: text,
    restartPolicy: z.string().default('Always'),
    containers: z.array(
      z.object({ name: z.string(), resources: z.object({ limits: z.object({ memory: text }).optional() }) }),
    ),
    volumes: z.array(z.object({ persistentVolumeClaim: z.object({ claimName: z.string() }).optional() })).default([]),
  }),
  status: z.object({
    phase: z.string(),
    reason: text,
    message: text,
    conditions,
    initContainerStatuses: z.array(containerStatus).default([]),
    containerStatuses: z.array(containerStatus).default([]),
  }),
});

export const event = z.object({
  involvedObject: z.object({ uid: text }),
  reason: z.string().default(''),
  message: z.string().default(''),
  lastTimestamp: text.nullable(),
  eventTime: text.nullable(),
});

export const claim = z.object({
  metadata,
  spec: z.object({ storageClassName: text, volumeName: text }),
  status: z.object({ phase: text }),
});

export const storageClass = z.object({ metadata, provisioner: z.string(), volumeBindingMode: text });

export const networkPolicy = z.object({ metadata });

export const deployment = z.object({ metadata, status: z.object({ conditions }) });

export type PodRecord = z.output<typeof pod>;
export type EventRecord = z.output<typeof event>;
export type ContainerRecord = z.output<typeof containerStatus>;
export type Conditions = z.output<typeof conditions>;

export function conditionOf(
  { status }: { status: { conditions: Conditions } },
  type: string,
): Conditions[number] | undefined {
  return status.conditions.find((each) => each.type === type);
}

export function keyOf({ metadata: { namespace, name } }: { metadata: { namespace?: string; name: string } }): string {
  return `${namespace}/${name}`;
}

/** Containers that have not completed successfully for good. */
function unfinishedContainers({ spec, status }: PodRecord): ContainerRecord[] {
  const hasSucceeded = ({ state }: ContainerRecord): boolean => state.terminated?.exitCode === 0;
  return [
    ...status.initContainerStatuses.filter((each) => !hasSucceeded(each)),
    ...status.containerStatuses.filter((each) => spec.restartPolicy === 'Always' || !hasSucceeded(each)),
  ];
}

/** Kubernetes calls a Job's pod unready as soon as one of its containers has finished. */
export function isWorking(pod: PodRecord): boolean {
  const isPartlyDone = pod.spec.restartPolicy !== 'Always' && pod.status.phase === 'Running';
  return (
    conditionOf(pod, 'Ready')?.status === 'True' ||
    (isPartlyDone && unfinishedContainers(pod).every(({ ready }) => ready))
  );
}

/** The container that failed, else one that is not ready, else the one with the most restarts. */
export function troubledContainer(pod: PodRecord): ContainerRecord | undefined {
  const all = unfinishedContainers(pod);
  const hasFailed = ({ state: { waiting, terminated } }: ContainerRecord): boolean =>
    terminated !== undefined || !['PodInitializing', 'ContainerCreating', undefined].includes(waiting?.reason);
  return (
    all.find(hasFailed) ?? all.find(({ ready }) => !ready) ?? all.toSorted((a, b) => b.restartCount - a.restartCount)[0]
  );
}
