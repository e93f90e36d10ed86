// For attempts whose failure is itself the answer.

export function succeeds(attempt: Promise<unknown>): Promise<boolean> {
  return attempt.then(
    () => true,
    () => false,
  );
}

export function tryOrUndefined<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch {
    return undefined;
  }
}

export function jsonOf(text: string): unknown {
  return tryOrUndefined(() => JSON.parse(text) as unknown);
}
