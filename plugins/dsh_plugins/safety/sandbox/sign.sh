#!/usr/bin/env bash
# Stands in for gpg and ssh-keygen when git runs in the sandbox, where the user's keys are hidden.
# It hands what is to be signed to the agent, which asks the user and signs it outside.

# Arguments: the kind of key, the key, and the file to sign. Prints the agent's answer.
ask_the_agent() {
  local LC_ALL=C heading="$1"$'\n'"$2"$'\n' status line
  exec 3<>"/dev/tcp/127.0.0.1/${DSH_ACP_SIGNING%/*}" || return
  printf 'POST /%s HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s' \
    "${DSH_ACP_SIGNING#*/}" $((${#heading} + $(wc -c <"$3"))) "$heading" >&3
  cat "$3" >&3
  read -r _ status _ <&3
  while read -r line <&3 && [ "$line" != $'\r' ]; do :; done
  if [ "$status" != 200 ]; then
    cat <&3 >&2
    return 1
  fi
  cat <&3
}

if [ "$1" = -Y ]; then
  # git runs: -Y sign -n git -f KEY [-U] FILE
  if [ "$2" != sign ] || grep -qs 'PRIVATE KEY' "$6"; then
    exec ssh-keygen "$@"
  fi
  key=$(grep -sm1 -E '^(ssh-|ecdsa-|sk-)' "$6" || printf %s "$6")
  [[ $6 == *.pub ]] && key=$6
  ask_the_agent ssh "$key" "${!#}" >"${!#}.sig"
elif [ "$2" = -bsau ] && [ "$GNUPGHOME" = "$DSH_ACP_GNUPGHOME" ]; then
  # git runs: --status-fd=2 -bsau KEY
  payload=$(mktemp "$TMPDIR/sign.XXXXXX") || exit
  trap 'rm -f "$payload"' EXIT
  cat >"$payload"
  ask_the_agent gpg "$3" "$payload" && printf '\n[GNUPG:] SIG_CREATED \n' >&2
else
  exec gpg "$@"
fi
