// The public library. Whatever is exported here is kept compatible.

export type { Change } from './engine/change.ts';
export type { Event, Plan, Result } from './engine/events.ts';
export type { Finding } from './engine/finding.ts';
export { type ApplyOptions, apply } from './operations/apply.ts';
export { type DestroyOptions, destroy } from './operations/destroy.ts';
export type { Options } from './operations/operate.ts';
export { type PlanResult, plan } from './operations/plan.ts';
