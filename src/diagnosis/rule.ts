import type { Finding } from '../engine/finding.ts';
import type { Evidence } from './evidence.ts';
import type { Layer } from './layers.ts';
import type { NodeView } from './node-view.ts';
import { recognise } from './signatures/recognise.ts';
import type { Recognition } from './signatures/signature.ts';

/** The evidence, and a parsed view of each reachable node. */
export interface RuleInput extends Evidence {
  views: NodeView[];
}

/** One fault that a rule found in one part of the cluster. */
export interface RuleMatch extends Omit<Finding, 'code' | 'severity' | 'evidence'> {
  /** What is at fault, as dependencies.ts names it. */
  part: string;
  /** Parts that could explain the fault, besides the usual dependencies of `part`. */
  dependsOn?: string[];
  /** Overrides the rule's code. */
  code?: string;
  evidence?: string[];
  /** Report a warning: the part may only be starting, or the fault does no harm yet. */
  isWarning?: boolean;
  /** The cause lies in the part itself, so this is never reported as a symptom. */
  isRootCause?: boolean;
  /** The fault is not transient, so a wait can stop early. */
  lasts?: boolean;
  /** For a crash: how often so far, and how many seconds ago. A wait counts only those that it has seen. */
  crashes?: { count: number; latest: number };
  /** If only an event shows the fault: when it was last reported. The cause may have gone since. */
  reportedAt?: number;
}

/** A pure function of the evidence. To add one, write it under rules/ and list it in catalogue.ts. */
export interface Rule {
  code: string;
  /** One line for the page of findings. */
  meaning: string;
  layer: Layer;
  /**
   * By default a rule finds a root cause. An `effect` may be the symptom of a fault in a dependency of its part.
   * So may a `failure`, whose cause is unknown unless the match has a `reason`.
   */
  sees?: 'effect' | 'failure';
  find(input: RuleInput): RuleMatch[];
}

export type Fault = Omit<RuleMatch, 'part' | 'subject'>;
/** A fault in the part `kind` of one node. */
export type NodeFault = Fault & { kind: string };

/** For a rule that checks the reachable nodes one by one. */
export function onEachNode(check: (view: NodeView, input: RuleInput) => NodeFault | NodeFault[]): Rule['find'] {
  return (input) =>
    input.views.flatMap((view) =>
      [check(view, input)].flat().map(({ kind, ...fault }) => ({ ...fault, ...view.about(kind) })),
    );
}

/** The likeliest root cause in a log, ignoring symptoms and messages that a healthy system also prints. */
export function likeliestCause(log: string[]): Recognition | undefined {
  return recognise(log).find(({ mayBeTransient, isSymptom, symptomOf }) => !mayBeTransient && !isSymptom && !symptomOf);
}

export function candidateLines({ candidates = [] }: Pick<Recognition, 'candidates'>): string[] {
  return candidates.map(({ cause, check }) => `possible cause: ${cause}. This is the cause if ${check}`);
}

const LOG_LINES = 12;

type Wording = Pick<RuleMatch, 'cause' | 'fix' | 'evidence' | 'reason'>;

/** Describes a failure with the cause and fix of a known message in its log, if any. Log lines end the evidence. */
export function withLog(failure: string, log: string[], otherwise: string): Wording {
  const known = likeliestCause(log);
  if (!known) return { cause: failure, evidence: log.slice(-LOG_LINES), fix: otherwise };
  const at = log.findLastIndex((line) => line.includes(known.line.slice(0, 80))) + 1;
  return {
    cause: `${failure}: ${known.cause}`,
    evidence: [...candidateLines(known), ...(at > 0 ? log.slice(Math.max(0, at - 3), at) : [known.line])],
    fix: known.fix,
    reason: known.code,
  };
}

/** Up to three, for a message. */
export function firstNames(all: { name: string }[]): string {
  const names = all.map(({ name }) => name);
  return names.slice(0, 3).join(', ');
}

export function secondsSince({ takenAt }: Evidence, time: string | null | undefined): number {
  return time ? (takenAt - Date.parse(time)) / 1000 : Number.POSITIVE_INFINITY;
}
