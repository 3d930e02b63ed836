# shellcheck shell=bash
# Sourced by the Node suites. Installs the pinned packages, Node among them, and puts their commands on the PATH.
e2e=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if ! cmp --silent "$e2e/package-lock.json" "$e2e/node_modules/.installed"; then
  (cd "$e2e" && npm ci --loglevel=error && cp package-lock.json node_modules/.installed)
fi
PATH=$e2e/node_modules/.bin:$PATH
