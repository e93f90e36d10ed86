import type { ContextEntry, EvaluationResult } from '@aws-sdk/client-iam';
import type { Aws } from '../../../../aws-sdk/aws.ts';
import { awsCodeOf } from '../../../../aws-sdk/errors.ts';
import type { Statement } from '../../../../components/catalogue/entry.ts';
import { abbreviated } from '../../../../engine/counted.ts';
import { type Finding, finding } from '../../../../engine/finding.ts';
import type { Step } from '../../../../engine/step.ts';
import type { CloudContext } from '../context.ts';
import type { Grant } from '../operator-policy.ts';
import { asUnchecked } from './unchecked.ts';

/** Asks IAM about each action, those that only `destroy` will need too. */
export async function permissionFaults(context: CloudContext, needed: Grant[], step: Step): Promise<Finding[]> {
  const { aws, spec } = context;
  if (spec.platform.skipChecks?.includes('permissions') || aws.callerArn.endsWith(':root')) return [];
  async function check(): Promise<Finding[]> {
    const principal = await principalOf(aws, step);
    const grants = needed.filter(({ isOptional }) => !isOptional);
    const outcomes = await Promise.allSettled(grants.map((grant) => simulate(context, principal, grant, step)));
    const results = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? outcome.value : []));
    const refused = outcomes.find((outcome) => outcome.status === 'rejected');
    const denied = results.filter(({ EvalDecision }) => EvalDecision !== 'allowed');
    // The simulator cannot judge an organisation's conditions, nor those on what only a real call has.
    const uncertain = denied.filter(
      (result) =>
        result.OrganizationsDecisionDetail?.AllowedByOrganizations === false ||
        [result, ...(result.ResourceSpecificResults ?? [])].some((each) => each.MissingContextValues?.length),
    );
    const certain = denied.filter((result) => !uncertain.includes(result));
    return [
      ...report(certain, principal, 'error'),
      ...report(uncertain, principal, 'warning'),
      ...(refused ? asUnchecked('permissions', step)(refused.reason) : []),
    ];
  }
  return check().catch(asUnchecked('permissions', step));
}

/** A session's ARN lacks its role's path. */
export async function principalOf({ iam, callerArn }: Aws, step: Step): Promise<string> {
  const RoleName = /:assumed-role\/([^/]+)\//.exec(callerArn)?.[1];
  return RoleName ? ((await iam.call('getRole', { RoleName }, step)).Role?.Arn ?? '') : callerArn;
}

async function simulate(
  { aws }: CloudContext,
  PolicySourceArn: string,
  { statement }: Grant,
  step: Step,
): Promise<EvaluationResult[]> {
  const resources = [statement.Resource].flat().filter((arn) => arn !== '*');
  const example = (arn: string): string =>
    arn.replace(/^((?:[^:]*:){4})\*:/, `$1${aws.account}:`).replace(/[*?]/g, '0');
  const request = {
    PolicySourceArn,
    ResourceArns: resources.length > 0 ? resources.map(example) : undefined,
    ContextEntries: contextOf(statement, aws.region),
  };
  const ask = (ActionNames: string[]): Promise<EvaluationResult[]> =>
    aws.iam.list('simulatePrincipalPolicy', { ...request, ActionNames }, (page) => page.EvaluationResults, step);
  try {
    return await ask(statement.Action);
  } catch (error) {
    // IAM refuses some mixes of actions, which "require different authorization information", and does not document which.
    if (awsCodeOf(error) !== 'InvalidInput') throw error;
    const results: EvaluationResult[] = [];
    for (const action of statement.Action) results.push(...(await ask([action])));
    return results;
  }
}

function contextOf({ Condition = {} }: Statement, region: string): ContextEntry[] {
  const values = Object.assign({ 'aws:RequestedRegion': region }, ...Object.values(Condition)) as Record<
    string,
    string | string[]
  >;
  return Object.entries(values).map(([ContextKeyName, value]) => ({
    ContextKeyName,
    ContextKeyType: ContextKeyName in (Condition['ForAllValues:StringLike'] ?? {}) ? 'stringList' : 'string',
    ContextKeyValues: [value].flat().slice(0, 1),
  }));
}

function report(denied: EvaluationResult[], principal: string, severity: Finding['severity']): Finding[] {
  const actions = [...new Set(denied.flatMap(({ EvalActionName }) => EvalActionName ?? []))];
  if (actions.length === 0) return [];
  const text = {
    code: 'aws-denied',
    subject: principal,
    cause: `this principal ${severity === 'error' ? 'is not' : 'may not be'} allowed ${abbreviated(actions, 3)}, needed to create or destroy the cluster`,
    evidence: actions.length > 3 ? [actions.join(', ')] : [],
    fix: 'attach the policy that `launchway iam-policy` prints',
  };
  return [finding(text, severity)];
}
