import { stripVTControlCharacters, styleText } from 'node:util';
import type { Change } from '../engine/change.ts';
import { counted } from '../engine/counted.ts';
import type { Plan } from '../engine/events.ts';
import type { Finding } from '../engine/finding.ts';
import { outlineOf, type SummaryLine } from '../engine/plan-outline.ts';

export type Paint = (style: Parameters<typeof styleText>[0], text: string) => string;

export function painterFor(stream: NodeJS.WriteStream): Paint {
  return stream.isTTY && stream.hasColors() ? (style, text) => styleText(style, text, { stream }) : (_, text) => text;
}

/** Text from a node or a file must not be able to move the cursor or retitle the window. */
export function sanitize(text: string): string {
  return stripVTControlCharacters(text).replace(/\p{Cc}/gu, ' ');
}

export function table(rows: string[][]): string {
  const widthOf = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const widths = rows[0]?.map((_, column) => widthOf(column)) ?? [];
  const padded = (cell: string, column: number): string => sanitize(cell).padEnd(widths[column] ?? 0);
  return rows.map((row) => row.map(padded).join('  ').trimEnd()).join('\n');
}

const SYMPTOM_LINES = 2;

export function findingText(finding: Finding, paint: Paint): string {
  const { code, severity, subject, cause, evidence, fix, symptomOf } = finding;
  if (symptomOf) {
    const lines = evidence.slice(-SYMPTOM_LINES).map((line) => paint('dim', `      ${sanitize(line)}`));
    return [
      `  ↳ Possible symptom: ${sanitize(`${subject}: ${cause}`)}  ${paint('dim', sanitize(`[${code}]`))}`,
      ...lines,
    ].join('\n');
  }
  const mark = severity === 'error' ? paint('red', '✖') : paint('yellow', '!');
  return [
    `${mark} ${paint('bold', sanitize(`${subject}: ${cause}`))}  ${paint('dim', sanitize(`[${code}]`))}`,
    ...evidence.map((line) => `    ${sanitize(line)}`),
    `  Fix: ${sanitize(fix)}`,
  ].join('\n');
}

const SIGNS: Record<Change['action'], [sign: string, colour: 'green' | 'yellow' | 'red']> = {
  create: ['+', 'green'],
  update: ['~', 'yellow'],
  replace: ['±', 'red'],
  delete: ['-', 'red'],
};

const DETAIL_COLOURS: Record<string, 'green' | 'yellow' | 'red'> = { '+': 'green', '~': 'yellow', '-': 'red' };

/** A longer subject, such as a list of nodes, does not widen the column for the other rows. */
const WIDEST_SUBJECT = 40;

export function planText(plan: Plan, paint: Paint, verbose = false): string {
  const { changes, edits, digest } = plan;
  if (changes.length + plan.unchecked.length === 0) return `No changes. Plan digest: ${digest}`;
  const { summary, rows, unchecked } = outlineOf(plan, { verbose });
  const diffLine = (line: string): string => paint(DETAIL_COLOURS[line[0] ?? ''] ?? 'dim', sanitize(line));
  const width = Math.max(...rows.map(({ subject }) => subject.length).filter((length) => length <= WIDEST_SUBJECT));
  const lines = rows.flatMap(({ subject, action, reason, dataLoss, restarts, details = [] }) => [
    `  ${paint(SIGNS[action][1], SIGNS[action][0])} ${subject.padEnd(width)}  ${paint('dim', sanitize(reason))}`,
    ...(dataLoss ? [`      ${paint('red', `LOSES ${sanitize(dataLoss)}`)}`] : []),
    ...(restarts ? [`      ${paint('yellow', `restarts ${sanitize(restarts)}`)}`] : []),
    ...details.map((line) => `      ${diffLine(line)}`),
  ]);
  const hint = rows.length < changes.length ? ' (some share a line; --verbose lists each one)' : '';
  const sections = [
    summary.flatMap((line) => summaryLines(line, paint)),
    edits ? ['Edited since the last apply:', ...edits.map((line) => `  ${diffLine(line)}`)] : [],
    [...lines, ...unchecked.map((line) => paint('dim', `  ? ${line}`))],
    [`${counted(changes.length, 'change')}${hint}. Plan digest: ${digest}`],
  ];
  return sections.flatMap((section) => section.join('\n') || []).join('\n\n');
}

function summaryLines({ label, values, isLoss }: SummaryLine, paint: Paint): string[] {
  return values.map((value, index) => {
    const line = `${(index === 0 ? `${label}:` : '').padEnd(13)}${sanitize(value)}`;
    return isLoss ? paint('red', line) : line;
  });
}
