/** Like `Promise.all`, but nothing is still running when it throws. */
export async function allFinished<T>(tasks: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}
