import pLimit from 'p-limit';
import { Failure, findingsOf } from '../engine/finding.ts';
import { timeoutSignal } from '../engine/signals.ts';
import type { Step } from '../engine/step.ts';
import { sleep } from '../engine/wait.ts';
import { describeLockOwner, lockHeld, lockLost } from './file-lock.ts';
import { hasDied, type LockRecord, newRecord } from './lock-record.ts';
import { isRemote } from './move-marker.ts';
import { advanced, descendsFrom, following, type Lineage, type Revision } from './revision.ts';
import { STATE_FORMAT_VERSION, type Stored } from './state.ts';
import type { StateStore, StateWriter } from './store.ts';

// The state's own lock is per copy. The cluster itself keeps the newest revision and a lease, so that a copy
// which is behind changes nothing, and two copies never work at once.

const LEASE_SECONDS = 60;
const RENEWAL_MS = 10_000;
const RELEASE_MS = 3_000;
const LOCK_ATTEMPTS = 3;
const REPLICAS_AT_ONCE = 32;

/** `location` is that of the holder's state. */
export type Lease = LockRecord & { location: string };

export interface Reading {
  revision?: Revision;
  /** What else shows that a newer state has been applied. */
  newer?: string;
  /** A lease of another run that has not expired. */
  rival?: Lease;
}

/** A place in the cluster that keeps the revision. Its methods throw if it cannot be reached. */
export interface Replica {
  readonly name: string;
  /** A primary also keeps the lease and gets every write. Others get a run's first and last, and are read as a fallback. */
  readonly isPrimary: boolean;
  /** With a lease, takes or renews that, unless a rival other than `overruled` (an id) holds one. */
  read(step: Step, lease?: Lease, overruled?: string): Promise<Reading>;
  /** Resolves to false where there is no place for it yet. Left out by a run that is removing the cluster. */
  record?(revision: Revision, state: Stored, step: Step): Promise<boolean>;
  unlock(lease: Lease, step: Step): Promise<void>;
}

interface FenceOptions {
  store: StateStore;
  command: string;
  step: Step;
  /** Goes into every state that is written. */
  file(): Promise<string>;
  /** Ends the run. */
  stop(this: void, reason: unknown): void;
}

/** One for each run. Until `hold` it only reads. */
export class Fence {
  readonly #options: FenceOptions;
  readonly #replicas = new Map<string, Replica>();
  /** By replica: the serial that it is known to have. Absent for one that has not been checked, or has become unreachable. */
  readonly #serials = new Map<string, number>();
  readonly #errors = new Map<string, unknown>();
  readonly #locked = new Set<string>();
  readonly #oneAtATime = pLimit(1);
  #held: { writer: StateWriter; lease: Lease; renewal: NodeJS.Timeout } | undefined;
  #state: Stored | undefined;
  #lineage: Lineage | undefined;
  #newest: Revision | undefined;
  #isConfirmed = false;
  #isOwnState = true;

  constructor(options: FenceOptions) {
    this.#options = options;
  }

  /** As far as `check` has seen. */
  get revision(): Revision | undefined {
    return this.#newest;
  }

  /** Whether every primary gave `check` a revision. */
  get isConfirmed(): boolean {
    return this.#isConfirmed;
  }

  /** Wraps the locked store's writer in one whose every write is numbered and reaches the cluster. */
  async hold(writer: StateWriter): Promise<StateWriter> {
    const { store, command, stop } = this.#options;
    const lease = { ...(await newRecord(command, LEASE_SECONDS)), location: store.location };
    const renewal = setInterval(() => void this.#renew().catch(stop), RENEWAL_MS).unref();
    this.#held = { writer, lease, renewal };
    return {
      write: (state) => this.#oneAtATime(() => this.#write(state, hasChanges(this.#state, state))),
      erase: () =>
        this.#oneAtATime(() => {
          this.#state = undefined;
          return writer.erase();
        }),
      release: () => writer.release(),
    };
  }

  /**
   * Throws if the cluster has seen a state that `stored` does not come from, or is locked by another run.
   * With no state, the next one that is written follows on from the cluster's.
   */
  async check(stored: Stored | undefined, replicas: Replica[], step: Step): Promise<void> {
    const isFirst = this.#replicas.size === 0;
    for (const replica of replicas) this.#replicas.set(replica.name, replica);
    if (!isFirst) return;
    if (!this.#state) [this.#state, this.#lineage] = [stored, stored?.lineage];
    this.#isOwnState = stored !== undefined;
    const primaries = replicas.filter(({ isPrimary }) => isPrimary);
    const readings = await this.#lock(primaries, step);
    this.#isConfirmed = primaries.length > 0 && primaries.every(({ name }) => readings.get(name)?.revision);
    const others = this.#isConfirmed ? [] : replicas.filter(({ isPrimary }) => !isPrimary);
    await this.#assertCurrent(new Map([...readings, ...(await this.#read(others, step))]));
  }

  /** As `check` does, for revisions that were read some other way. */
  consider(revisions: Revision[]): Promise<void> {
    return this.#assertCurrent(new Map(revisions.map((revision, at) => [`#${at}`, { revision }])));
  }

  /** For a replica that has just been created or started, before anything on it is changed. A refusal ends the run. */
  async admit(replica: Replica, step: Step): Promise<void> {
    this.#replicas.set(replica.name, replica);
    if (this.#isChecked(replica)) return;
    try {
      await this.#assertCurrent(await this.#lock([replica], step));
    } catch (error) {
      this.#options.stop(error);
      throw error;
    }
    if (!this.#isChecked(replica)) throw this.#errors.get(replica.name);
  }

  /** Any change outdates the other copies, even one that the state does not record, such as a new flag. */
  noteChange(): void {
    const advance = async (): Promise<void> => {
      const isRecorded = [...this.#replicas.values()].some((replica) => replica.record !== undefined);
      if (this.#state && isRecorded && !this.#hasWritten()) await this.#write(this.#state, true);
    };
    if (this.#held) this.#oneAtATime(advance).catch((error: unknown) => this.#options.stop(error));
  }

  /** Brings every replica that can be reached up to date. */
  publish(): Promise<void> {
    return this.#oneAtATime(() => this.#publish([...this.#replicas.values()]));
  }

  /** Under a signal of its own, since the run's may have fired. A lease that stays expires by itself. */
  async release(): Promise<void> {
    const held = this.#held;
    if (!held) return;
    clearInterval(held.renewal);
    await this.#oneAtATime(() => (this.#held = undefined));
    await this.#unlock(held.lease, { ...this.#options.step, signal: timeoutSignal(RELEASE_MS) });
  }

  #isChecked({ name, isPrimary }: Replica): boolean {
    return this.#serials.has(name) || (this.#isConfirmed && !isPrimary);
  }

  #hasWritten(): boolean {
    return this.#held !== undefined && this.#lineage?.runs.at(-1)?.id === this.#held.lease.id;
  }

  async #write(state: Stored, isChanged: boolean): Promise<void> {
    if (!this.#held) throw lockLost(this.#options.store.location);
    const before = this.#lineage ?? state.lineage;
    const lineage = isChanged ? advanced(before, this.#held.lease.id) : before;
    const next: Stored = { ...state, formatVersion: STATE_FORMAT_VERSION, file: await this.#options.file(), lineage };
    await this.#held.writer.write(next);
    const isFirst = !this.#hasWritten();
    [this.#state, this.#lineage] = [next, lineage];
    await this.#publish([...this.#replicas.values()].filter(({ isPrimary }) => isPrimary || isFirst));
  }

  async #publish(replicas: Replica[]): Promise<void> {
    const [state, lineage, lease] = [this.#state, this.#lineage, this.#held?.lease];
    const last = lineage?.runs.at(-1);
    if (!state || !lineage || !last || !lease) return;
    const { serial } = lineage;
    const revision: Revision = {
      formatVersion: 1,
      uid: state.uid,
      serial,
      run: last.id,
      protect: state.protect,
      hosts: 'claimed' in state.platform ? Object.keys(state.platform.claimed as object) : undefined,
      by: `${lease.user} on ${lease.host}`,
      location: lease.location,
      at: new Date().toISOString(),
    };
    const isBehind = ({ name, isPrimary }: Replica): boolean =>
      (this.#serials.get(name) ?? 0) < serial && (isPrimary || this.#hasWritten());
    const due = replicas.filter((replica) => this.#isChecked(replica) && isBehind(replica));
    await this.#callEach(due, this.#options.step, async (replica, step) => {
      if (await replica.record?.(revision, state, step)) this.#serials.set(replica.name, serial);
    });
  }

  /** A replica that fails is left out. Its own resources report why it is unreachable. */
  async #callEach(
    replicas: Replica[],
    step: Step,
    call: (replica: Replica, step: Step) => Promise<void>,
  ): Promise<void> {
    await pLimit(REPLICAS_AT_ONCE).map(replicas, (replica) =>
      call(replica, step).catch((error: unknown) => {
        this.#serials.delete(replica.name);
        this.#errors.set(replica.name, error);
        const text = `${replica.name} is unreachable: ${findingsOf(error, replica.name)[0]?.cause}`;
        step.emit({ type: 'detail', id: 'state', text });
      }),
    );
  }

  async #read(replicas: Replica[], step: Step): Promise<Map<string, Reading>> {
    const readings = new Map<string, Reading>();
    await this.#callEach(replicas, step, async (replica) => {
      const lease = replica.isPrimary ? this.#held?.lease : undefined;
      if (lease) this.#locked.add(replica.name);
      let reading = await replica.read(step, lease);
      if (lease && reading.rival && (await isVoid(reading.rival, lease))) {
        reading = await replica.read(step, lease, reading.rival.id);
      }
      readings.set(replica.name, reading);
    });
    return readings;
  }

  async #lock(replicas: Replica[], step: Step): Promise<Map<string, Reading>> {
    for (let attempt = 1; ; attempt++) {
      const readings = await this.#read(replicas, step);
      step.signal.throwIfAborted();
      const rivals = [...readings.values()].flatMap(({ rival }) => rival ?? []);
      if (!rivals[0] || !this.#held) return readings;
      // Two that start together may each get some. Both back off, and a random pause lets one of them through.
      if (rivals.length === readings.size || attempt === LOCK_ATTEMPTS) throw heldBy(rivals[0]);
      await this.#unlock(this.#held.lease, step);
      await sleep(Math.random() * 1000 * attempt, step.signal);
    }
  }

  async #renew(): Promise<void> {
    const { step, store } = this.#options;
    const readings = await this.#read(
      [...this.#replicas.values()].filter(({ name }) => this.#locked.has(name)),
      step,
    );
    if ([...readings.values()].some(({ rival }) => rival)) throw lockLost(store.location);
    if (this.#state) await this.#assertCurrent(readings);
  }

  async #unlock(lease: Lease, step: Step): Promise<void> {
    const locked = [...this.#replicas.values()].filter(({ name }) => this.#locked.has(name));
    this.#locked.clear();
    await Promise.allSettled(locked.map((replica) => replica.unlock(lease, step)));
  }

  async #assertCurrent(readings: Map<string, Reading>): Promise<void> {
    const { store } = this.#options;
    const revisions = [...readings.values()].flatMap(({ revision }) => revision ?? []);
    const serial = Math.max(this.#newest?.serial ?? 0, ...revisions.map((each) => each.serial));
    const newest = revisions.filter((each) => each.serial === serial);
    if (!this.#state && newest[0]) this.#lineage = following(newest[0]);
    const unknownTo = (lineage?: Lineage): Revision | undefined => newest.find((each) => !descendsFrom(lineage, each));
    // A run that holds no lock may have read the state just before another run wrote it.
    const unknown = unknownTo(this.#lineage) && unknownTo(this.#held ? this.#lineage : (await store.read())?.lineage);
    this.#newest = unknown ?? newest[0] ?? this.#newest;
    if (unknown) throw behind(store.location, describeLead(unknown, this.#lineage), unknown);
    // With the state and the control planes lost, a backup's keys are the only ones left, however old.
    const counts = (name: string): boolean => this.#isOwnState || this.#replicas.get(name)?.isPrimary === true;
    const newer = [...readings].find(([name, reading]) => reading.newer && counts(name))?.[1].newer;
    if (newer) throw behind(store.location, newer, newest[0]);
    for (const [name, { revision }] of readings) {
      if (!this.#serials.has(name)) this.#serials.set(name, revision?.serial ?? 0);
    }
  }
}

/** Taking a backup outdates no other copy. */
function hasChanges(before: Stored | undefined, after: Stored): boolean {
  const ignored = { formatVersion: undefined, lineage: undefined, file: undefined, lastBackup: undefined };
  return (
    !before ||
    JSON.stringify({ ...ignored, ...before, ...ignored }) !== JSON.stringify({ ...ignored, ...after, ...ignored })
  );
}

/** This run holds the lock of its own state, so a rival that used the same state has lost it. */
async function isVoid(rival: Lease, own: Lease): Promise<boolean> {
  const isOfThisState = rival.location === own.location && (isRemote(own.location) || rival.host === own.host);
  return isOfThisState || hasDied(rival);
}

function heldBy(rival: Lease): Failure {
  const cause = `the cluster is locked by ${describeLockOwner(rival)}, which uses this other copy of the state`;
  return lockHeld(rival.location, cause, rival.leaseSeconds);
}

function describeLead({ serial }: Revision, lineage: Lineage | undefined): string {
  const own = lineage?.serial ?? 0;
  return serial > own
    ? `the cluster is at revision ${serial}, and this state at ${own}`
    : `the cluster's revision ${serial} was written by another copy of the state`;
}

function behind(subject: string, sign: string, revision: Revision | undefined): Failure {
  return new Failure({
    code: 'state-behind',
    subject,
    cause: 'a newer state has been applied to the cluster, and this one would undo it',
    evidence: [sign, ...(revision ? [`applied by ${revision.by} at ${revision.at}, from ${revision.location}`] : [])],
    fix: 'check out the cluster file and lock file that were last applied, and run `launchway state pull`',
  });
}
