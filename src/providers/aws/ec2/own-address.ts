import { isIPv4 } from 'node:net';
import { Failure, messageOf } from '../../../engine/finding.ts';
import type { Memo } from '../../../engine/memo.ts';
import { timeoutSignal } from '../../../engine/signals.ts';
import type { Step } from '../../../engine/step.ts';

const CHECKIP = 'https://checkip.amazonaws.com/';
const ANSWER_MS = 10_000;

/** As AWS sees it. No proxy is used, since SSH will use none. */
export async function findOwnAddress(step: Step): Promise<string> {
  try {
    const answer = await fetch(CHECKIP, { signal: timeoutSignal(ANSWER_MS, step.signal) });
    const address = (await answer.text()).trim();
    if (!isIPv4(address)) throw new Error(`the response, with status ${answer.status}, is not an IPv4 address`);
    return address;
  } catch (error) {
    step.signal.throwIfAborted();
    throw new Failure({
      code: 'key-missing',
      subject: 'platform.sshFrom',
      cause: "platform.sshFrom is not set, and this machine's public IP address could not be detected",
      evidence: [`${CHECKIP}: ${messageOf(error instanceof Error ? (error.cause ?? error) : error)}`],
      fix: 'list the CIDRs that may use SSH in platform.sshFrom, or set platform.access to ssm',
    });
  }
}

export type OwnAddress = Memo<[Step], string>;
