import type { Finding } from '../../engine/finding.ts';
import { onEachNode, type Rule, type RuleMatch } from '../rule.ts';

const relay = (found: Finding, part: string): RuleMatch => ({
  ...found,
  part,
  isWarning: found.severity === 'warning',
  lasts: found.code !== 'not-answering',
});

/** The transport and the provider write these findings. This rule only ranks them among the others. */
export const nodeUnreachable: Rule = {
  code: 'node-down',
  meaning: "A node's machine is stopped or gone",
  layer: 'access',
  find: ({ cluster, platform, nodes }) => [
    ...platform.map((found) => relay(found, `${found.code === 'node-down' ? 'machine' : 'setting'}/${found.subject}`)),
    ...Object.entries(nodes).flatMap(([name, { faults }]) => {
      const isKnownDown = platform.some(
        ({ code, subject }) => code === 'node-down' && [name, cluster.name].includes(subject),
      );
      return isKnownDown ? [] : faults.map((found) => relay(found, `machine/${name}`));
    }),
  ],
};

const ALWAYS_ANSWERED = ['disks', 'unit containerd', 'unit kubelet'];

export const gaps: Rule = {
  code: 'evidence-incomplete',
  meaning: 'A warning that some evidence could not be collected, so a fault may have been missed',
  layer: 'workload',
  find(input) {
    const unanswered = input.views.flatMap((view) =>
      ALWAYS_ANSWERED.filter((question) => view.answer(question).length === 0).map(
        (question) => `${view.name} returned no output for: ${question}`,
      ),
    );
    const evidence = [...input.gaps, ...unanswered].slice(0, 5);
    const cause = 'some evidence could not be collected';
    const fix = 'check that the nodes and the API server are reachable, then run the command again';
    return evidence.length > 0
      ? [{ part: 'evidence', subject: input.cluster.name, cause, evidence, fix, isWarning: true }]
      : [];
  },
};

export const nodeUnfinished: Rule = {
  code: 'node-unfinished',
  meaning: 'A warning that a node is not set up yet',
  layer: 'workload',
  find: onEachNode(({ isSetUp }) => {
    const fix = 'run `launchway apply`, unless it is already running';
    return isSetUp ? [] : { kind: 'kubelet', cause: 'the node is not set up yet', fix, isWarning: true };
  }),
};
