#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/prerequisites.sh

need_usual_tests
need_released_build
node bench/kind-rig.js
# Its rig is in TypeScript, which only the test runner loads.
if [ "${1:-}" = aws ]; then
  need_aws_rig
  exec bash scripts/sealed.sh node_modules/.bin/vitest run --project bench
fi
bash scripts/sealed.sh node bench/run.js "$@"
