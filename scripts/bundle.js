// Bundles the program that runs in the containers of platform `local`, where there is no node_modules.
import { build } from 'rolldown';

const folder = 'dist/providers/local/load-balancer';

await build({
  input: `${folder}/program/main.js`,
  platform: 'node',
  output: { file: `${folder}/program.cjs`, format: 'cjs', comments: false },
});
