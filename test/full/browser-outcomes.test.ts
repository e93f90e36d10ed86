import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { openInstaller } from '../support/browser.ts';
import { chartOf, hook } from '../support/charts.ts';
import { engineContents, eventually, podman, TestCluster, workers } from '../support/test-cluster.ts';

// What the page says must follow from what happened. The tests run in order, on one cluster.

const cluster = new TestCluster('inst', {
  ...workers(1),
  platform: { type: 'local', ports: [{ host: 8090, node: 30080 }] },
});
let ui, page;
beforeAll(async () => {
  ui = await openInstaller(cluster.folder);
  page = ui.page;
});
afterAll(async () => {
  await ui.close();
  cluster.edit({});
  await cluster.run('destroy', '--yes');
});

const go = (name) => page.getByRole('navigation').getByRole('link', { name }).click();
const title = () => page.locator('#run-title').textContent();
const yaml = () => page.getByLabel('cluster.yaml').inputValue();
const resume = () => page.getByRole('button', { name: 'Resume' });

async function typePort(port) {
  await go('Describe');
  await page.locator('#key-platform-ports-0-host').fill(port);
  await eventually(yaml, 10).toContain(`host: ${port}`);
  await go('Apply');
}

async function planWith(fields) {
  await go('Describe');
  await page.getByLabel('cluster.yaml').fill(stringify({ ...cluster.document, ...fields }));
  await ui.press('Save and plan');
  await ui.heading('Review the plan', 90);
}

test('a double click removes one pool', async () => {
  await page.getByRole('button', { name: 'Add a pool' }).dblclick();
  await eventually(() => page.getByRole('button', { name: /^Remove pool/ }).count(), 10).toBe(3);
  await page.getByRole('button', { name: 'Remove pool 2' }).dblclick();
  // Edits go in order, so a second removal would show before this does.
  await page.locator('#key-workers-0-count').fill('7');
  await eventually(yaml, 10).toContain('count: 7');
  expect((await yaml()).match(/name: pool-/g)).toHaveLength(1);
});

test('Resume saves an edit first, and a plan that lacks an edit is not applied', async () => {
  const holder = createServer().listen(8090, '127.0.0.1');
  onTestFinished(() => void holder.close());
  await once(holder, 'listening');
  await page.getByLabel('cluster.yaml').fill(stringify(cluster.document));
  await ui.press('Save and plan');
  await page.locator('#run-findings').getByText('port-taken').waitFor();
  await typePort('8091');
  await ui.press('Resume');
  await page.locator('#plan').getByText('127.0.0.1:8091').waitFor({ timeout: 15_000 });

  await typePort('8092');
  await ui.press(/^Apply \d/);
  await page.locator('#refusal').getByText('has edits that are not in this plan').waitFor();
  expect(await title()).toBe('Review the plan');
});

test('a double click on Apply starts one run, and the step that Cancel cuts off is marked so', async () => {
  await planWith({});
  await page.getByRole('button', { name: /^Apply \d/ }).dblclick();
  const etcd = page.locator('#timeline li', { has: page.getByText('etcd', { exact: true }) });
  await etcd.waitFor({ timeout: 180_000 });
  expect.soft(await page.locator('#refusal').textContent()).toBe('');
  await ui.press('Cancel');
  await resume().waitFor();
  expect.soft(await etcd.getAttribute('class')).toBe('interrupted');
  expect.soft(await title()).toMatch(/^Cancelled\. This run created: /);
  await ui.press('Resume');
  await ui.press(/^Apply \d/);
  await ui.heading('The cluster works', 120);
});

test('a failed apply says what it removed', async () => {
  const chart = chartOf([hook('migrate', 'post-install', 'exit 1')]);
  await planWith({ ...workers(0), components: [{ name: 'shop', chart }] });
  await ui.press(/^Apply \d/);
  await resume().waitFor({ timeout: 180_000 });
  expect((await engineContents()).volumes).toEqual(['inst-cp-1']);
  expect(await title()).toMatch(/^The apply failed\. This run removed: node\/general-1/);
});

test('a verdict is dated, and goes once the status shows a node down', async () => {
  await go('Describe');
  await page.getByLabel('cluster.yaml').fill(stringify({ ...cluster.document, ...workers(0) }));
  await page.getByRole('button', { name: 'Save', exact: true }).click();
  await eventually(() => readFileSync(cluster.file, 'utf8'), 10).not.toContain('shop');
  await cluster.apply();
  await go('Use');
  await ui.press('Check health');
  await page.getByText('The cluster is healthy.').waitFor({ timeout: 120_000 });
  expect.soft(await page.locator('#checks-state').textContent()).toContain('Checked on');
  await podman('kill', 'inst-cp-1');
  await ui.press('Refresh');
  await page.locator('#status-findings').getByText('node-down').waitFor();
  await page.reload();
  await page.locator('#status-findings').getByText('node-down').waitFor();
  expect(await page.locator('#checks-state').textContent()).not.toContain('healthy');
});

test('another name is said to be another cluster, and destroying that says that none was found', async () => {
  await go('Describe');
  await page.locator('#key-name').fill('inst2');
  await eventually(yaml, 10).toContain('inst2');
  expect.soft(await page.locator('#key-name-note').textContent()).toContain('does not rename inst.');
  await page.getByRole('button', { name: 'Save', exact: true }).click();
  await page.getByText('Saved · valid').waitFor();
  await go('Use');
  await ui.press('Destroy…');
  await ui.heading(/was found|is left/);
  expect(await title()).toBe('No cluster named inst2 was found, so nothing was removed.');
  expect(await page.locator('#run-title').getAttribute('class')).toBe('');
  expect((await engineContents()).containers).toContain('inst-cp-1');
  expect(ui.errors).toEqual([]);
});
