import { setMaxListeners } from 'node:events';

/** Fires with the first of them. Work on every node listens to it at once, which Node would report as a leak. */
export function anySignal(...signals: AbortSignal[]): AbortSignal {
  const signal = AbortSignal.any(signals);
  setMaxListeners(0, signal);
  return signal;
}

export function timeoutSignal(ms: number, ...others: AbortSignal[]): AbortSignal {
  const timeout = AbortSignal.timeout(ms);
  // Without a listener of its own it may be garbage collected, and then never fires (nodejs/node#57736).
  timeout.addEventListener('abort', () => {});
  return anySignal(timeout, ...others);
}
