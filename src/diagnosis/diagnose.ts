import { distinct, type Finding, finding } from '../engine/finding.ts';
import { RULES } from './catalogue.ts';
import { withDependencies } from './dependencies.ts';
import type { Evidence } from './evidence.ts';
import { LAYERS, type Layer } from './layers.ts';
import { viewsOf } from './node-view.ts';
import type { Rule, RuleInput, RuleMatch } from './rule.ts';

export interface RankedFinding {
  match: RuleMatch;
  finding: Finding;
}

export const CAUSE_UNKNOWN = 'The root cause is unknown. No fault was found in anything that this depends on.';

/**
 * Each cause, lowest layer first, followed by its symptoms; then the warnings. With `focus`, only what
 * could block those parts.
 */
export function judge(evidence: Evidence, focus?: string[], rules: Rule[] = RULES): RankedFinding[] {
  const input: RuleInput = { ...evidence, views: viewsOf(evidence) };
  const all = rules
    .toSorted((a, b) => LAYERS.indexOf(a.layer) - LAYERS.indexOf(b.layer))
    .flatMap((rule) => rule.find(input).map((match) => ({ rule, match })));
  const extraParts = all.flatMap(({ match }) => (focus?.includes(match.part) ? (match.dependsOn ?? []) : []));
  const relevant = focus && withDependencies([...focus, ...extraParts], input);

  const families: RankedFinding[][] = [];
  const warnings: RankedFinding[] = [];
  for (const { rule, match } of all.filter((each) => relevant?.has(each.match.part) ?? true)) {
    const { part, dependsOn = [], code = rule.code, evidence: lines = [], isWarning } = match;
    const under = withDependencies([part, ...dependsOn], input);
    // Two specific faults in one part are two separate causes.
    const explains = (other: RuleMatch): boolean =>
      under.has(other.part) && (other.part !== part || rule.sees === 'failure');
    const family = families.find((each) => each.some((member) => explains(member.match)));
    if (isWarning) {
      if (!family) warnings.push({ match, finding: finding({ ...match, code }, 'warning') });
    } else if (family && rule.sees && !match.isRootCause) {
      family.push({ match, finding: finding({ ...match, code, symptomOf: family[0]?.finding.code }) });
    } else {
      const caveat = rule.sees === 'failure' && !match.reason ? [CAUSE_UNKNOWN] : [];
      families.push([{ match, finding: finding({ ...match, code, evidence: [...caveat, ...lines] }) }]);
    }
  }
  return [...families.flat(), ...warnings];
}

export function diagnose(
  evidence: Evidence,
  { rules = RULES, below }: { rules?: Rule[]; below?: Layer } = {},
): Finding[] {
  const chosen = rules.filter(({ layer }) => !below || LAYERS.indexOf(layer) < LAYERS.indexOf(below));
  const isReported = ({ code, subject }: Finding): boolean =>
    evidence.reported.some((each) => each.code === code && each.subject === subject);
  const found = judge(evidence, undefined, chosen).map((verdict) => verdict.finding);
  return distinct([...evidence.reported, ...found.filter((each) => !isReported(each))]);
}
