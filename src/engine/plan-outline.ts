// A plan arranged for people. The terminal and the browser both render this.
import type { Change } from './change.ts';
import { abbreviated, counted } from './counted.ts';
import type { Plan } from './events.ts';
import { kindOf } from './resource.ts';

export type SummaryLine = { label: string; values: string[]; isLoss?: boolean };

/** One change, or a group of routine changes that is shown as one line. */
export interface PlanRow extends Omit<Change, 'id'> {
  /** The resource id, or the nodes of a group. */
  subject: string;
  /** The changes that a group stands for. */
  grouped?: Change[];
}

export interface PlanOutline {
  summary: SummaryLine[];
  rows: PlanRow[];
  /** One sentence for each reason why resources could not be checked. */
  unchecked: string[];
}

/**
 * The standard steps of setting up a node, whose ids are KIND/NODE. Kinds that create or take over a machine, such as
 * `host` and `system`, are left out on purpose: their reasons name the address or disk that the user is agreeing to.
 */
const NODE_STEP =
  /^(api-proxy|certificates|control-plane|etcd-member|floating-address|images|join-token|kubelet|pod-network|programs|registration|runtime)\/(.+)$/;

export function outlineOf(plan: Plan, { verbose = false } = {}): PlanOutline {
  return {
    summary: [...clusterSummary(plan), ...impactSummary(plan)].filter(({ values }) => values.length > 0),
    rows: verbose ? plan.changes.map(singleRow) : groupedRows(plan.changes),
    unchecked: groupBy(plan.unchecked, ({ reason }) => reason).map((same) => {
      const ids = same.map(({ id }) => id);
      return `${abbreviated(ids, verbose ? ids.length : 3)} can only be checked ${same[0].reason}`;
    }),
  };
}

function clusterSummary({ cluster }: Plan): SummaryLine[] {
  if (!cluster) return [];
  const { name, platform, version, runningVersion = version, controlPlanes, workers, components } = cluster;
  const versions = runningVersion === version ? version : `${runningVersion} -> ${version}`;
  const nodes = [
    ...(controlPlanes ? [counted(controlPlanes, 'control plane node')] : []),
    ...(workers === undefined ? [] : [counted(workers, 'worker')]),
  ];
  return [
    { label: 'Cluster', values: [`${name} (platform ${platform})`] },
    { label: 'Kubernetes', values: version && versions ? [versions] : [] },
    { label: 'Nodes', values: nodes.length > 0 ? [nodes.join(', ')] : [] },
    { label: 'Components', values: [components.join(', ') || 'none'] },
  ];
}

/** Says "none" only where that is safe: a deletion can lose data without needing consent, as in `destroy`. */
function impactSummary({ changes, unchecked }: Plan): SummaryLine[] {
  const idsOf = (action: Change['action']): string[] => {
    const ids = changes.filter((change) => change.action === action).map(({ id }) => id);
    return ids.length > 0 ? [abbreviated(ids, 5)] : [];
  };
  const noneIfOnly = (...actions: Change['action'][]): string[] =>
    unchecked.length === 0 && changes.every(({ action }) => actions.includes(action)) ? ['none expected'] : [];
  const restarts = [...new Set(changes.flatMap((change) => change.restarts ?? []))];
  const losses = changes.flatMap(({ id, dataLoss }) => (dataLoss ? `${id} loses ${dataLoss}` : []));
  const isLoss = losses.length > 0;
  return [
    { label: 'Replaces', values: idsOf('replace') },
    { label: 'Deletes', values: idsOf('delete') },
    { label: 'Restarts', values: restarts.length > 0 ? restarts : noneIfOnly('create') },
    { label: 'Data loss', values: isLoss ? losses : noneIfOnly('create', 'update'), isLoss },
  ];
}

/** Each group takes the place of its first change. */
function groupedRows(changes: Change[]): PlanRow[] {
  const creations = changes.filter((change) => change.action === 'create' && isRoutine(change));
  const stepsByNode = new Map(groupBy(creations, nodeOf).map((own) => [nodeOf(own[0]), kindsOf(own).sort().join()]));
  const keyOf = (change: Change): unknown => {
    if (!isRoutine(change)) return change;
    // The reason for an update says what is different, so it is never dropped.
    return change.action === 'create' ? stepsByNode.get(nodeOf(change)) : `${kindOf(change.id)}: ${change.reason}`;
  };
  return groupBy(changes, keyOf).map((group) => (group.length === 1 ? singleRow(group[0]) : groupRow(group)));
}

function isRoutine({ id, action, dataLoss, details, restarts }: Change): boolean {
  return (
    NODE_STEP.test(id) && (action === 'create' || action === 'update') && !dataLoss && !restarts && !details?.length
  );
}

function singleRow({ id, ...difference }: Change): PlanRow {
  return { subject: id, ...difference };
}

/** Two resource ids differ from the usual word. */
const labelOf = (kind: string): string => ({ programs: 'binaries', 'floating-address': 'virtual-ip' })[kind] ?? kind;

function groupRow(grouped: [Change, ...Change[]]): PlanRow {
  const [{ action, reason }] = grouped;
  const [nodes, kinds] = [[...new Set(grouped.map(nodeOf))], kindsOf(grouped).map(labelOf).join(', ')];
  const isOneReason = grouped.every((change) => change.reason === reason);
  return {
    subject: `${nodes.length === 1 ? 'node' : 'nodes'} ${abbreviated(nodes, 5)}`,
    action,
    reason: isOneReason ? `${kinds}: ${reason}` : `set up ${kinds}`,
    grouped,
  };
}

function nodeOf({ id }: Change): string {
  return id.slice(id.indexOf('/') + 1);
}

function kindsOf(changes: Change[]): string[] {
  return [...new Set(changes.map(({ id }) => kindOf(id)))];
}

function groupBy<T>(items: T[], keyOf: (item: T) => unknown): [T, ...T[]][] {
  const groups = new Map<unknown, [T, ...T[]]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return [...groups.values()];
}
