import { execFileSync } from 'node:child_process';

if (execFileSync('ip', ['route', 'show', 'default'], { encoding: 'utf8' }) !== '') {
  throw new Error('These tests start clusters. Run them with `npm test`, or under scripts/sealed.sh.');
}
