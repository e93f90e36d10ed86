import { likeliestCause } from '../../diagnosis/rule.ts';
import { Failure, NotYet } from '../../engine/finding.ts';
import type { Outcome } from '../../host/process.ts';
import { errorLinesOf } from './helm.ts';

/** The API or a webhook is temporarily unavailable. */
const TRANSIENT =
  /cluster unreachable|failed calling webhook|connection (refused|reset)|connection lost|etcdserver: |unexpected EOF|: EOF|unable to handle the request|because it is being terminated/;
const CHART_ERROR = /execution error at|parse error|: template: |executing "|meet the specifications of the schema/;

export function helmFailure(
  subject: string,
  outcome: Outcome,
  providerOf?: (kind: string) => string | undefined,
): Error {
  const evidence = errorLinesOf(outcome);
  const output = evidence.join('\n');
  const [, kind, version] = /no matches for kind "(\S+)" in version "(\S+)"/.exec(output) ?? [];
  if (kind) {
    const provider = providerOf?.(kind);
    return new Failure({
      code: 'kind-unknown',
      subject,
      cause: `the release uses kind ${kind}, which the cluster does not have in ${version}`,
      evidence,
      fix: provider
        ? `add ${provider}, which defines that kind, to this component's \`needs\``
        : 'add the component that installs the CRD, and list it in `needs`; or correct the apiVersion',
    });
  }
  if (CHART_ERROR.test(output)) return chartFailure(subject, outcome);
  if (TRANSIENT.test(output)) return new NotYet(output.replace(/^Error: ([A-Z]+ FAILED: )?/, ''));
  const known = likeliestCause(evidence);
  const unknown = {
    code: 'release-failed',
    cause: 'the Helm command failed',
    fix: "correct the error that Helm's output shows",
  };
  return new Failure({ ...(known ?? unknown), subject, evidence });
}

export function chartFailure(subject: string, outcome: Outcome): Failure {
  const [cause, fix] = /missing in charts\/ directory/.test(outcome.stderr)
    ? ['a dependency of the chart is missing from charts/', "run `helm dependency build` in the chart's folder"]
    : ['the chart cannot be rendered with these values', 'correct the value or the template that Helm names'];
  return new Failure({ code: 'chart-invalid', subject, cause, evidence: errorLinesOf(outcome), fix });
}
