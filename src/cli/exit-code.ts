import type { Result } from '../engine/events.ts';

export const CHANGES_PENDING = 3;

/** Findings that mean the command line or a file was wrong, and that nothing was touched. */
const BAD_INPUT = [
  ['usage', 'confirmation-required', 'file-unreadable', 'file-too-large', 'yaml-invalid', 'path-missing'],
  ['key-unknown', 'key-missing', 'key-duplicate', 'name-duplicate', 'value-invalid', 'version-unsupported'],
  ['cidr-invalid', 'cidr-overlap', 'control-plane-count', 'image-archive-invalid', 'image-not-found'],
  ['lock-file-invalid', 'lock-file-newer', 'import-invalid'],
].flat();

export function exitCodeOf({ ok, findings }: Result): number {
  const has = (...codes: string[]): boolean => findings.some(({ code }) => codes.includes(code));
  if (ok) return 0;
  if (has('interrupted')) return 130;
  if (has('lock-held')) return 4;
  return has(...BAD_INPUT) ? 2 : 1;
}
