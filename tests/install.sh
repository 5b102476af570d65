#!/usr/bin/env bash
# Installs a wheel, and then this repository by its git URL, into a bare environment, and runs both generators.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
place=$(mktemp -d)
trap 'chmod -R u+w "$place"; rm -rf "$place"' EXIT
cd "$place"
export DATAGEN_CACHE="$place/cache"

"$root/.venv/bin/python" -m build --no-isolation --outdir dist "$root" > /dev/null
"$root/.venv/bin/python" -m venv bare
bare/bin/pip install --quiet --constraint "$root/requirements-dev.txt" dist/*.whl
site=$(bare/bin/python -c 'import site; print(site.getsitepackages()[0])')

listing() { find "$site"/datagen{,_formats,_filters,_cards} -type f -exec cksum {} + | sort; }

check() {
  # Root ignores permissions, so the listings also prove that nothing was written.
  chmod -R a-w "$site"/datagen{,_formats,_filters,_cards}
  listing > before
  bare/bin/datagen traces --domain blocks --train 100 --rl 0 --test 0 --out "$1/traces"
  bare/bin/datagen distill --limit 5 --out "$1/samples"
  bare/bin/datagen validate "$1/samples"
  bare/bin/datagen show "$1/samples" --html "$1/page.html"
  listing | diff before -
  chmod -R u+w "$site"/datagen{,_formats,_filters,_cards}

  for extra in "train $1/traces --model tiny" "traces --domain blocks --ray auto" "distill --teacher some/model"; do
    # shellcheck disable=SC2086
    if bare/bin/datagen $extra --out "$1/${extra%% *}-extra" 2> said; then exit 1; fi
    tail -n 1 said | grep "extra; .*pip install"
  done
}

check wheel
bare/bin/pip install --quiet --force-reinstall --no-deps "git+file://$root"
check git
