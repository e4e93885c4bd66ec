#!/usr/bin/env bash
# Set hermes-sfw up from this checkout. Runs on bash 3.2.
set -euo pipefail
unset CDPATH

usage() {
  cat <<'TEXT'
usage: ./deploy.sh [--no-sfw | --clean]

Links this checkout into Hermes (HERMES_HOME, or the active profile), enables the
plugin, installs sfw with npm if it is missing, and says whether protection works.
It exits with 0 only if it does.

  --no-sfw  do not install sfw; a missing sfw is reported, but the exit code is 0
  --clean   remove the link, and nothing else
TEXT
}

fail() {
  printf 'deploy.sh: %s\n' "$@" >&2
  exit 1
}

hermes_home() {
  local config
  # Hermes itself knows which profile is active.
  config="$(hermes config path 2>/dev/null </dev/null | tail -n 1)" || config=
  case "$config" in
    /*/config.yaml) dirname "$config" ;;
    *) printf '%s\n' "${HERMES_HOME:-$HOME/.hermes}" ;;
  esac
}

sfw_is_missing() {
  local status
  status="$(hermes sfw status --json </dev/null 2>/dev/null)" || true
  [[ $status == *'"state": "absent"'* || $status == *'"state": "broken shim"'* ]]
}

install_sfw() {
  if ! command -v npm >/dev/null; then
    echo "sfw is missing, and so is npm. Install Node.js 20 or later, then run this again."
    return
  fi
  echo "Installing sfw, which sends Socket the names and versions of the packages it checks."
  if ! npm view sfw version </dev/null >/dev/null; then
    echo "npm could not reach its registry, so sfw is not installed. Check the network, then run this again."
  elif ! npm install --global sfw </dev/null || sfw_is_missing; then
    echo "npm's global folder is not writable or not on PATH. Trying $HOME/.local instead."
    npm install --global --prefix "$HOME/.local" sfw </dev/null || echo "npm could not install sfw."
  fi
}

want_sfw=true clean=false
for argument in "$@"; do
  case "$argument" in
    --no-sfw) want_sfw=false ;;
    --clean) clean=true ;;
    -h | --help) usage && exit 0 ;;
    *) usage >&2 && exit 2 ;;
  esac
done

source="$(cd "$(dirname "$0")" && pwd -P)/src/hermes_sfw"
link="$(hermes_home)/plugins/hermes-sfw"

if [ -e "$link" ] && [ ! -L "$link" ]; then
  fail "$link is not a link, so it is left alone." \
    "Move it aside, or run \`hermes plugins remove hermes-sfw\`; then run this again."
fi

if $clean; then
  if [ -L "$link" ]; then
    rm "$link"
    echo "Removed the link $link. sfw, the settings and the log remain."
  else
    echo "There is no link at $link."
  fi
  exit 0
fi

[ -f "$source/plugin.yaml" ] || fail "$source is missing. Run the deploy.sh in a whole checkout."
mkdir -p "$(dirname "$link")"
ln -sfn "$source" "$link"
echo "Linked $link to $source"

command -v hermes >/dev/null ||
  fail "You are NOT protected: \`hermes\` is not on PATH, so the plugin is not enabled." \
    "Install Hermes Agent, or activate its environment; then run this again."
said="$(hermes plugins enable hermes-sfw --no-allow-tool-override </dev/null 2>&1)" ||
  fail "$said" "You are NOT protected: Hermes could not enable the plugin."
hermes sfw help </dev/null >/dev/null 2>&1 ||
  fail "You are NOT protected: Hermes does not load the plugin." \
    "Unset HERMES_SAFE_MODE, and look for the cause with \`hermes logs\`."
echo "Enabled the plugin. Restart any Hermes that is running."

command -v openssl >/dev/null ||
  fail "Every download is refused for now: the relay needs \`openssl\`, which is not on PATH." \
    "Install your system's openssl package; then run this again."

if $want_sfw && sfw_is_missing; then
  install_sfw
fi
echo "To check the projects that you have already, run: hermes sfw scan DIR"
hermes sfw doctor </dev/null || { ! $want_sfw && sfw_is_missing; }
