import { X509Certificate } from 'node:crypto';
import { lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { execKubeconfig, kubeconfigOf } from '../../src/kube/kubeconfig.ts';
import { filesWith, mergeKubeconfig, unmergeKubeconfig } from '../../src/kube/kubeconfig-file.ts';
import { generateKeys, HOUR_MS, issueClientCertificate } from '../../src/kubeadm/pki/keys.ts';
import { scratch } from '../support/cli.ts';

const config = (endpoint) => kubeconfigOf({ name: 'qa', endpoint, ca: 'ca' }, 'no', { cert: 'cert', key: 'key' });
afterEach(() => vi.unstubAllEnvs());

function usersFile(content) {
  const path = join(scratch(), 'config');
  if (content !== undefined) writeFileSync(path, content);
  vi.stubEnv('KUBECONFIG', path);
  return path;
}

test.each([
  undefined,
  '',
  'apiVersion: v1\nkind: Config\nclusters: null\n',
  '{"apiVersion":"v1","kind":"Config","users":[]}',
])('merging twice into %j leaves one private entry', async (content) => {
  const path = usersFile(content);
  await mergeKubeconfig(config('old:1'));
  await mergeKubeconfig(config('new:2'));
  expect(parse(readFileSync(path, 'utf8'), { version: '1.1' })).toEqual(config('new:2'));
  expect(statSync(path).mode & 0o777).toBe(0o600);
});

test('merging keeps other clusters, comments and a symbolic link, and picks the file that kubectl would', async () => {
  const real = usersFile('# mine\nclusters:\n- name: prod # careful\n  cluster: { server: "https://prod.example" }\n');
  const link = join(scratch(), 'link');
  symlinkSync(real, link);
  vi.stubEnv('KUBECONFIG', [`${link}.absent`, link].join(delimiter));
  expect(await mergeKubeconfig(config('here:1'))).toBe(link);
  expect(lstatSync(link).isSymbolicLink()).toBe(true);
  expect(readFileSync(real, 'utf8')).toMatch(/^# mine[^]*prod # careful[^]*https:\/\/here:1/);
});

test.each(['clusters: [', 'just words', 'users: 3'])('a file holding %j is left as it is', async (content) => {
  const path = usersFile(content);
  await expect(mergeKubeconfig(config('here:1'))).rejects.toThrow('left as it is');
  expect(readFileSync(path, 'utf8')).toBe(content);
});

test('unmerging takes renamed contexts and issued users too, and nothing of another cluster', async () => {
  const path = usersFile(
    '# mine\nclusters: [{ name: prod }]\nusers: [{ name: me }]\ncontexts:\n- { name: prod, context: { cluster: prod, user: me } }\n- { name: short, context: { cluster: qa, user: me } }\n',
  );
  for (const user of ['qa', 'auditor@qa']) {
    await mergeKubeconfig(kubeconfigOf({ name: 'qa', endpoint: 'here:1', ca: 'ca' }, user, { cert: 'c', key: 'k' }));
  }
  const entry = { name: 'qa', marks: ['https://here:1'] };
  expect(await filesWith(entry)).toEqual([path]);
  await unmergeKubeconfig(path, entry);
  expect(readFileSync(path, 'utf8')).toMatch(/^# mine/);
  expect(parse(readFileSync(path, 'utf8'))).toEqual({
    clusters: [{ name: 'prod' }],
    users: [{ name: 'me' }],
    contexts: [{ name: 'prod', context: { cluster: 'prod', user: 'me' } }],
    'current-context': '',
  });
  expect(await filesWith(entry)).toEqual([]);
});

test('the entry of another cluster with the same name stays, and one with a token command is known by its arguments', async () => {
  const path = usersFile('');
  await mergeKubeconfig(execKubeconfig({ name: 'qa', server: 'https://there', caData: 'ca' }, ['token', 'qa-1a2b']));
  const before = readFileSync(path, 'utf8');
  await unmergeKubeconfig(path, { name: 'qa', marks: ['qa-9f9f'] });
  expect(readFileSync(path, 'utf8')).toBe(before);
  expect(await filesWith({ name: 'qa', marks: ['qa-1a2b'] })).toEqual([path]);
});

test("a user's name stays a name in the certificate, which expires on time", async () => {
  const { cluster } = await generateKeys();
  const user = '#1 "a\\b", O=system:masters';
  const certificate = new X509Certificate((await issueClientCertificate(cluster, { user }, HOUR_MS)).cert);
  expect({ ...certificate.toLegacyObject().subject }).toEqual({ CN: user });
  expect(certificate.verify(new X509Certificate(cluster.cert).publicKey)).toBe(true);
  expect(Math.round((Date.parse(certificate.validTo) - Date.now()) / 60_000)).toBe(60);
});
