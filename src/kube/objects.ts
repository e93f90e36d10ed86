import type * as core from 'kubernetes-types/core/v1.d.ts';
import type * as meta from 'kubernetes-types/meta/v1.d.ts';

/** The API's schema marks nearly every field as optional. `Keys` are those that the API server always fills in. */
export type Filled<T, Keys extends keyof T> = T & Required<Pick<T, Keys>>;

/** `T`, with narrower types for some of its fields. */
type Narrowed<T, Fields> = Omit<T, keyof Fields> & Fields;

/** The fields that one manager has set, in the FieldsV1 format. */
export interface Fields {
  [segment: string]: Fields | undefined;
}

type ManagedFields = Narrowed<meta.ManagedFieldsEntry, { manager: string; fieldsV1?: Fields }>;
export type Metadata = Narrowed<meta.ObjectMeta, { name: string; managedFields?: ManagedFields[] }>;

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  [field: string]: unknown;
}

/** A Node's conditions have every field that Launchway reads from those of other kinds. */
export type Condition = core.NodeCondition;

export interface NodeObject {
  metadata: Metadata;
  spec: core.NodeSpec;
  status: core.NodeStatus;
}

type ContainerState = Narrowed<core.ContainerState, { waiting?: Filled<core.ContainerStateWaiting, 'reason'> }>;
export type ContainerStatus = Narrowed<core.ContainerStatus, { state: ContainerState }>;

export type PodVolume = core.Volume;

export interface Pod {
  metadata: Filled<Metadata, 'uid'>;
  spec: core.PodSpec;
  status: Narrowed<
    Filled<core.PodStatus, 'phase'>,
    { initContainerStatuses?: ContainerStatus[]; containerStatuses?: ContainerStatus[] }
  >;
}

export function readiness({ status }: NodeObject | Pod): Condition | undefined {
  return status.conditions?.find(({ type }) => type === 'Ready');
}

export function isReady(object: NodeObject | Pod): boolean {
  return readiness(object)?.status === 'True' && !object.metadata.deletionTimestamp;
}

/** In the words of `kubectl get pods`. */
export function podState({ status: { phase, initContainerStatuses = [], containerStatuses = [] } }: Pod): string {
  const waiting = [...initContainerStatuses, ...containerStatuses].find(({ state }) => state.waiting)?.state.waiting;
  if (waiting?.reason) return `in ${waiting.reason}`;
  return phase === 'Running' ? 'Running, but not Ready' : phase;
}

export function rootOf(apiVersion: string): string {
  return apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
}

type ObjectId = Pick<KubeObject, 'apiVersion' | 'kind'> & { metadata: { name: string; namespace?: string } };

/** Only for kinds with a regular plural, which includes every kind that Launchway creates itself. */
export function pathOf({ apiVersion, kind, metadata }: ObjectId): string {
  const scope = metadata.namespace ? `/namespaces/${metadata.namespace}` : '';
  return `${rootOf(apiVersion)}${scope}/${kind.toLowerCase().replace(/y$/, 'ie').replace(/ss$/, 'sse')}s/${metadata.name}`;
}

export function nodePath(name: string): string {
  return `/api/v1/nodes/${name}`;
}

export function labelOf({ metadata }: { metadata: Metadata }): string {
  return `${metadata.namespace}/${metadata.name}`;
}

export const SYSTEM_NAMESPACE = 'kube-system';

export function systemPods(selector: string): string {
  return `/api/v1/namespaces/${SYSTEM_NAMESPACE}/pods?labelSelector=${encodeURIComponent(selector)}`;
}

/** On a Node whose cordon is Launchway's, and so Launchway's to lift. */
export const CORDON_NOTE = 'launchway/cordoned';

export function isCordonedByUs({ metadata }: NodeObject): boolean {
  return metadata.annotations?.[CORDON_NOTE] !== undefined;
}

/** Whether `live` has all of `wanted`. Servers add defaults, and users may add fields and items. */
export function contains(live: unknown, wanted: unknown): boolean {
  if (typeof wanted !== 'object' || wanted === null) return live === wanted;
  if (typeof live !== 'object' || live === null) return false;
  if (Array.isArray(wanted)) {
    return Array.isArray(live) && wanted.every((item) => live.some((candidate) => contains(candidate, item)));
  }
  return Object.entries(wanted).every(([key, value]) => contains(Reflect.get(live, key), value));
}
