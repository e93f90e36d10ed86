import { abbreviated } from '../engine/counted.ts';
import type { Finding } from '../engine/finding.ts';

const NAMED = 3;

/** Merges the same fault on many nodes into one finding, with the first one's evidence and all their symptoms. */
export function mergeFindings(findings: Finding[]): Finding[] {
  const families = new Map<string, Map<string, Finding[]>>();
  let root = '';
  for (const each of findings) {
    const kind = kindOf(each);
    if (!each.symptomOf) root = kind;
    const family = families.get(root) ?? new Map<string, Finding[]>();
    families.set(root, family.set(kind, [...(family.get(kind) ?? []), each]));
  }
  return [...families.values()].flatMap((family) => [...family.values()].flatMap(asOne));
}

/** Rules put whatever differs between nodes in addresses and parentheses, which are ignored here. */
function kindOf({ code, severity, subject, cause, reason, symptomOf }: Finding): string {
  const general = cause.replaceAll(subject, '').replace(/\d+(\.\d+){3}|\(.*?\)/g, '');
  // Pods are merged only if they belong to one workload.
  const workload = /^(\S+?)(?:-\d+|(?:-[b-df-hj-np-tv-z\d]{5,10}){0,2}) on \S+$/.exec(subject)?.[1];
  return JSON.stringify([code, severity, reason, symptomOf, general, workload]);
}

function asOne(alike: Finding[]): Finding[] {
  const [first] = alike;
  const subjects = [...new Set(alike.flatMap((each) => each.subjects ?? each.subject))];
  if (!first || alike.length === 1 || subjects.length === 1) return alike;
  // A finding that was merged before has this heading already.
  const evidence = first.subjects ? first.evidence : [`Evidence from ${first.subject}:`, ...first.evidence];
  return [{ ...first, subject: abbreviated(subjects, NAMED), subjects, evidence }];
}
