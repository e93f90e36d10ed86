import type { PlanRow, SummaryLine } from '../../engine/plan-outline.ts';
import type { RunCommand, RunView, Verb } from '../views.ts';
import { type Child, element, quiet, table } from './dom.ts';

/** The plan, which cannot be confirmed until each data loss has been accepted separately. */
export function planForm(
  verb: Verb,
  { changes, outline, edits, digest }: NonNullable<RunView['plan']>,
  send: (send: RunCommand) => void,
): Child {
  const isRemoval = verb === 'destroy';
  const count = `${changes.length} change${changes.length === 1 ? '' : 's'}`;
  const action = isRemoval ? 'Destroy the cluster' : changes.length > 0 ? `Apply ${count}` : 'Verify the cluster';
  const form = element(
    'form',
    {},
    element('dl', { className: 'summary' }, ...outline.summary.flatMap(summaryEntry)),
    edits && changes.length > 0 && element('p', {}, 'Edited since the last apply:'),
    edits && changes.length > 0 && element('pre', {}, edits.join('\n')),
    changes.length > 0 &&
      element(
        'div',
        { className: 'scroll', tabIndex: 0 },
        table(['Change', 'Resource', 'Reason'], outline.rows.map(rowOf)),
      ),
    ...outline.unchecked.map((line) => quiet(line)),
    quiet(`${count}. Plan digest: `, element('code', {}, digest)),
    ...changes.map(({ id, dataLoss }) => dataLoss && consent(`Allow ${id} to lose ${dataLoss}`, id)),
    isRemoval && consent('Delete the nodes and all their data'),
    element('button', { className: isRemoval ? 'danger' : 'primary' }, action),
  );
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    send({ type: 'confirm', digest, allowDataLoss: new FormData(form).getAll('loss') as string[] });
  });
  return form;
}

function summaryEntry({ label, values, isLoss }: SummaryLine): Child[] {
  const className = isLoss ? 'delete' : '';
  return [element('dt', {}, label), ...values.map((value) => element('dd', { className }, value))];
}

function rowOf({ action, subject, reason, dataLoss, restarts, details, grouped }: PlanRow): Child[] {
  const more = grouped?.map((change) => `${change.id}: ${change.reason}`) ?? details;
  const title = grouped ? `${grouped.length} steps` : 'Details';
  return [
    element('span', { className: `tag ${action}` }, action),
    element('code', {}, subject),
    element(
      'div',
      {},
      reason,
      dataLoss && element('p', { className: 'loss' }, `Loses ${dataLoss}`),
      restarts && element('div', {}, `Restarts ${restarts}`),
      more && element('details', {}, element('summary', {}, title), element('pre', {}, more.join('\n'))),
    ),
  ];
}

function consent(text: string, id = ''): Child {
  const box = element('input', { type: 'checkbox', required: true, name: id && 'loss', value: id });
  return element('label', { className: 'consent' }, box, text);
}
