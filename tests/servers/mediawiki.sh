#!/usr/bin/env bash
# Starts a real MediaWiki on the loopback interface, fills it with the tests' pages, and runs the live checks on it.
# On Debian or Ubuntu, MediaWiki and PHP are installed first if they are missing, which needs root or sudo.
set -euo pipefail
cd "$(dirname "$0")/../.."

python=${PYTHON:-.venv/bin/python}
mediawiki=${MEDIAWIKI:-/usr/share/mediawiki}

if [ ! -f "$mediawiki/api.php" ]; then
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends mediawiki php-cli php-sqlite3
fi

work=$(mktemp -d)
trap '[ -z "${server:-}" ] || kill "$server"; rm -rf "$work"' EXIT
port=$("$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
export MW_CONFIG_FILE=$work/LocalSettings.php

maintain() { php "$mediawiki/maintenance/$1.php" "${@:2}"; }

maintain install --dbtype sqlite --dbpath "$work" --confpath "$work" --server "http://127.0.0.1:$port" \
    --scriptpath "" --pass "$("$python" -c 'import secrets; print(secrets.token_hex())')" Harbourpedia Admin |
    tail -n 1
cat >>"$MW_CONFIG_FILE" <<'PHP'
$wgUseInstantCommons = false;
$wgPingback = false;
$wgRightsUrl = "https://creativecommons.org/licenses/by-sa/4.0/";
PHP
echo "Main Page" | maintain deleteBatch --quiet
"$python" tests/retrac/corpus/pages.py | maintain importDump --quiet
maintain rebuildtextindex --quiet
maintain refreshLinks --quiet
maintain dumpBackup --current --quiet >"$work/pages.xml"

touch "$work/server.log"
php -S "127.0.0.1:$port" -t "$mediawiki" 2>"$work/server.log" &
server=$!
until grep -q started "$work/server.log"; do
    kill -0 "$server"
    sleep 0.1
done

DATAGEN_TEST_MEDIAWIKI=http://127.0.0.1:$port/api.php DATAGEN_TEST_MEDIAWIKI_DUMP=$work/pages.xml \
    "$python" -m pytest tests/retrac/corpus/test_live.py "$@"
echo "MediaWiki answered $(grep -c "GET /api.php" "$work/server.log") requests."
