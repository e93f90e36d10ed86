import { type Finding, finding } from '../../engine/finding.ts';
import { describe } from '../signatures/matches.ts';
import { rank } from '../signatures/rank.ts';
import type { Recognition } from '../signatures/signature.ts';
import type { Occurrences, Quote, Tally, Unexplained } from './tally.ts';

type Severity = Finding['severity'];

/** A startup message that is repeated this often counts as an error. */
const PERSISTENT = 30;
const LAST_ENTRIES = 3;
const NAMED_HOSTS = 3;

function endsWith(tally: Tally, entry: number): boolean {
  return !tally.hasServed && tally.finishedAt === 0 && tally.entries - entry < LAST_ENTRIES;
}

function severityOf(seen: Occurrences, tally: Tally): Severity | undefined {
  const { mayBeTransient, isSymptom, repeats = 1 } = seen.value;
  if (seen.count < repeats) return undefined;
  if (seen.lastEntry < tally.finishedAt) return mayBeTransient || isSymptom ? undefined : 'warning';
  if (seen.isWarning) return 'warning';
  if (!mayBeTransient || seen.count >= PERSISTENT || endsWith(tally, seen.lastEntry)) return 'error';
  const hasFailed = [...tally.seen.values()].some(
    (other) => !other.value.mayBeTransient && severityOf(other, tally) === 'error',
  );
  return hasFailed ? 'error' : 'warning';
}

function subjectOf({ hosts }: Occurrences, name: string): string {
  const named = [...hosts].slice(0, NAMED_HOSTS).join(', ') || name;
  return hosts.size > NAMED_HOSTS ? `${named} and others` : named;
}

function evidenceOf({ candidates = [] }: Recognition, seen: Occurrences, tally: Tally): string[] {
  return [
    ...seen.quotes.map(quote),
    ...(seen.count > 1 ? [`seen on ${seen.count} lines, the last being line ${seen.lastLine}`] : []),
    ...(seen.lastEntry < tally.finishedAt ? ['the run succeeded after this line'] : []),
    ...(candidates.length > 0 ? ['possible causes, which the log cannot tell apart:'] : []),
    ...candidates.map(({ cause, check }, index) => `${index + 1}. ${cause}. This is the cause if ${check}`),
  ];
}

function recognised(tally: Tally, name: string, severity: Severity): (Recognition & { finding: Finding })[] {
  const chosen = [...tally.seen.values()].filter((seen) => severityOf(seen, tally) === severity);
  return rank(chosen.map((seen) => ({ ...describe(seen.first), seen }))).map((each) => {
    const { code, cause, fix, symptomOf, seen } = each;
    const evidence = evidenceOf(each, seen, tally);
    const subject = subjectOf(seen, name);
    return { ...each, finding: finding({ code, subject, cause, evidence, fix, symptomOf }, severity) };
  });
}

/** The last errors that match no signature. They are only a warning if the program carried on. */
function unexplained(tally: Tally): { lines: Unexplained[]; severity: Severity } {
  const unresolved = (lines: Unexplained[]): Unexplained[] => lines.filter(({ entry }) => entry > tally.finishedAt);
  const [fatal, error] = [unresolved(tally.unexplained.fatal), unresolved(tally.unexplained.error)];
  const lastLines = tally.unexplained.doubtful.filter(({ entry }) => endsWith(tally, entry));
  const lines = [...fatal, ...error, ...lastLines].sort((a, b) => a.entry - b.entry);
  const continued = tally.hasServed || tally.finishedAt > 0;
  return { lines, severity: fatal.length > 0 || !continued ? 'error' : 'warning' };
}

/** Errors before warnings, and the likeliest root cause first. */
export function report(tally: Tally, name: string): Finding[] {
  const errors = recognised(tally, name, 'error');
  const warnings = recognised(tally, name, 'warning');
  const findings = [...errors, ...warnings].map((each) => each.finding);
  const { lines, severity } = unexplained(tally);
  const [first] = errors;
  if (lines.length === 0 || (first && !first.isSymptom && !first.mayBeTransient)) return findings;
  if (first) {
    first.finding.evidence.push('these unrecognised errors may show the cause:', ...lines.map(quote));
    return findings;
  }
  const unknown = {
    code: 'cause-unknown',
    subject: name,
    cause: 'the log has errors, but none matches a known message',
    evidence: lines.map(quote),
    fix: 'start from the errors above, and read the log of the component that they name',
  };
  return [finding(unknown, severity), ...findings];
}

const LONGEST = 400;
const LEAD = 100;

/** Only ever at a space: half a secret would escape redaction. */
function cut(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, text.lastIndexOf(' ', length) + 1)}…`;
}

/** A long line keeps its start, and resumes at the word that matters. */
function quote({ number, text, from }: Quote): string {
  const word = text.lastIndexOf(' ', from) + 1;
  const shown =
    text.length <= LONGEST || word <= LEAD
      ? cut(text, LONGEST)
      : `${cut(text, LEAD)} ${cut(text.slice(word), LONGEST - LEAD)}`;
  return `line ${number}: ${shown.trim()}`;
}
