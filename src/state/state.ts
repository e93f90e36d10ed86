import { createPrivateKey, X509Certificate } from 'node:crypto';
import { z } from 'zod';
import { ADD_ONS } from '../config/add-ons.ts';
import { dotted } from '../config/explain.ts';
import { pinsSchema } from '../config/pins.ts';
import { Failure } from '../engine/finding.ts';
import { jsonOf, tryOrUndefined } from '../engine/lenient.ts';
import { lineageSchema } from './revision.ts';

/** 2 is the envelope of an encrypted state. 3 only adds keys to 1, and locks out releases that do not check state revisions. */
export const STATE_FORMAT_VERSION = 3;

function holds(check: () => unknown): boolean {
  return tryOrUndefined(() => Boolean(check())) ?? false;
}

const caKeyPair = z
  .strictObject({ cert: z.string(), key: z.string() })
  .refine(
    ({ cert, key }) => holds(() => new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))),
    'not a certificate with its key',
  );

const secretsKey = z.base64().length(44);

const keySet = z.strictObject({
  cluster: caKeyPair,
  frontProxy: caKeyPair,
  etcd: caKeyPair,
  serviceAccount: z.string().refine((key) => holds(() => createPrivateKey(key)), 'not a private key'),
  secretsAtRest: secretsKey,
});

const keys = keySet.extend({
  /** They only decrypt, so that an older snapshot can still be read. */
  formerSecrets: z.array(secretsKey).optional(),
  /** An adopted cluster goes on writing Secrets in the clear, until a rotation leaves it only reading them so. */
  plainSecrets: z.enum(['written', 'read']).optional(),
});

const member = z.strictObject({
  role: z.enum(['control-plane', 'worker']),
  /** Determines the node's pod CIDR and, on `local`, its address. */
  slot: z.int().min(0),
  /** A control plane that has yet to join etcd, or has left it. That it has no data is no loss. */
  isOutsideEtcd: z.literal(true).optional(),
});

/** `keys` sign, and `others` are trusted too: first the new ones, and then the old. */
const rotation = z.strictObject({ phase: z.enum(['trust', 'sign', 'drop']), others: keySet.optional() });

/** Only what cannot be rediscovered. Nothing in it says that a step is done. */
export const storedSchema = z.strictObject({
  formatVersion: z.literal([1, STATE_FORMAT_VERSION]),
  name: z.string(),
  uid: z.uuid(),
  lineage: lineageSchema.optional(),
  /** The cluster file that it was applied from. */
  file: z.string().optional(),
  /** It stays when the key leaves the file, and goes only with `protect: false`. */
  protect: z.literal(true).optional(),
  /** The file's settings by path, as of the last apply that finished, and without secrets. */
  settings: z.record(z.string(), z.string()).optional(),
  /** The provider's own record. Its provider has the schema. */
  platform: z.looseObject({ type: z.string() }),
  /** What the cluster was built with, to tell an edit from a repair. */
  pins: pinsSchema,
  /** The Helm releases that are installed, or were about to be. One of greater depth may need one of less. */
  components: z.array(z.strictObject({ name: z.string(), namespace: z.string(), depth: z.int() })).optional(),
});

export const kubeadmStateSchema = storedSchema.extend({
  /** A node that the file no longer names stays here until it has been removed. */
  nodes: z.record(z.string(), member),
  keys,
  /** Each stays when its key leaves the file, and when Launchway's defaults change. */
  addOns: z.array(z.enum(ADD_ONS)).optional(),
  /** Stored in etcd as well. Once it is here, an etcd without it has lost the cluster's data. */
  etcdIdentity: z.uuid().optional(),
  /** Counts rotations and their phases. A node that has another number gets new certificates. */
  issue: z.int().optional(),
  rotation: rotation.optional(),
  /** The version that nodes may still run. `pins` has the new one. */
  upgradingFrom: z.string().optional(),
  /** The backup that was about to replace etcd's data. */
  restoring: z.string().optional(),
  /** Machines that were removed while out of reach, and so still have a node's certificate. */
  banned: z.array(z.strictObject({ name: z.string(), machineId: z.string() })).optional(),
  lastBackup: z.strictObject({ takenAt: z.iso.datetime(), location: z.string() }).optional(),
  /** Until the takeover: checksums of the cluster file (`asked`) and of each node's files (`found`) at adoption. */
  adopted: z.strictObject({ asked: z.string(), found: z.record(z.string(), z.string()) }).optional(),
});

export interface PlatformRecord {
  type: string;
}

export interface Stored<Saved = PlatformRecord> extends Omit<z.output<typeof storedSchema>, 'platform'> {
  platform: Saved;
}

/** The state of a kubeadm cluster. */
export interface State<Saved = PlatformRecord> extends Omit<z.output<typeof kubeadmStateSchema>, 'platform'> {
  platform: Saved;
}

export type Keys = State['keys'];
export type KeySet = z.output<typeof keySet>;
export type KeyPair = Keys['cluster'];

/** As it is to be once this file has been applied. */
export function protectionOf(spec: { protect?: boolean }, stored: { protect?: boolean } | undefined): true | undefined {
  return (spec.protect ?? stored?.protect) || undefined;
}

/** For a plan. */
export function protectionChange(stored: Pick<Stored, 'protect'>, wanted: Pick<Stored, 'protect'>): string[] {
  if (stored.protect === wanted.protect) return [];
  return [wanted.protect ? 'protect the cluster from `destroy`' : 'remove the protection from `destroy`'];
}

export function isKubeadmState(stored: object): stored is State {
  return 'keys' in stored;
}

/** Errors never quote the text, which holds keys. The provider's record is checked when a run reads or writes it. */
export function parseState(text: string, location: string): Stored {
  const value = jsonOf(text);
  if (value === undefined) throw damagedState(location, [text.trim() ? 'the file is not JSON' : 'the file is empty']);

  const version = z.object({ formatVersion: z.int() }).safeParse(value).data?.formatVersion;
  if (version !== undefined && version > STATE_FORMAT_VERSION) {
    throw new Failure({
      code: 'state-newer',
      subject: location,
      cause: `the state has format ${version}, and this Launchway reads up to ${STATE_FORMAT_VERSION}`,
      fix: 'upgrade Launchway; the state was left as it is',
    });
  }

  return checkState(isKubeadmState(Object(value) as object) ? kubeadmStateSchema : storedSchema, value, location);
}

export function checkState(schema: z.ZodType<Stored>, value: unknown, location: string): Stored {
  const { data, error } = schema.safeParse(value);
  if (data) return data;
  throw damagedState(
    location,
    error.issues.slice(0, 5).map(({ path, message }) => `${dotted(path)}: ${message}`),
  );
}

export function damagedState(location: string, evidence: string[]): Failure {
  return new Failure({
    code: 'state-damaged',
    subject: location,
    cause: 'the state is damaged, and was left as it is',
    evidence,
    fix: 'restore the state from a backup; or move it away, and `launchway destroy` finds the cluster by its labels',
  });
}
