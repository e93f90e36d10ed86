import pLimit, { type LimitFunction } from 'p-limit';
import { inDependencyOrder, type Vertex } from './graph.ts';
import { kindOf } from './resource.ts';

/** How many resources of a kind are worked on at once. */
export type Limits = Record<string, number>;

const DEFAULT_LIMIT = 16;

/**
 * Visits each vertex as soon as those it needs have been visited, and hands it their results.
 * `visit` reports failure in its result, so one bad branch does not stop the others.
 * The results come back in dependency order, which puts causes before their effects.
 */
export function schedule<V extends Vertex, R>(
  vertices: V[],
  limits: Limits,
  visit: (vertex: V, needed: R[]) => Promise<R>,
): Promise<R[]> {
  const queues = new Map<string, LimitFunction>();
  const results = new Map<string, Promise<R>>();
  for (const vertex of inDependencyOrder(vertices)) {
    const kind = kindOf(vertex.id);
    const queue = queues.get(kind) ?? pLimit(limits[kind] ?? DEFAULT_LIMIT);
    queues.set(kind, queue);
    const needed = Promise.all(vertex.needs.flatMap((id) => results.get(id) ?? []));
    results.set(
      vertex.id,
      needed.then((values) => queue(visit, vertex, values)),
    );
  }
  return Promise.all(results.values());
}
