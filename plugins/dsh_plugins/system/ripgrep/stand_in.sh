# Runs ripgrep on a target. Where it is missing, git or find, and grep, print what it would have.
# PATTERN PLACE RIPGREP-ARGUMENT...: with no PLACE, list the files.
pattern=$1 place=$2
shift 2
command -v rg >/dev/null && exec rg "$@"

files() {
  if [ "${place:-.}" != . ]; then
    printf '%s\0' "$place"
  elif git check-ignore -q . 2>/dev/null; [ $? = 1 ]; then
    git -c core.fsmonitor=false ls-files -z --cached --others --exclude-standard
  else
    find . -name .git -prune -o -type f -print0
  fi
}

if [ -z "$place" ]; then
  files | xargs -0 sh -c 'for f; do [ ! -f "$f" ] || [ -L "$f" ] || printf "%s\0" "$f"; done' sh
  exit
fi

case ${pattern#'(?i)'} in '(?s)'*)
  echo "A search across lines needs ripgrep on this target." >&2
  exit 2
esac
# Perl's dialect is the nearest to ripgrep's.
dialect=-P
echo x | grep -qP x 2>/dev/null || dialect=-E
case $dialect$pattern in '-E(?i)'*) dialect=-iE pattern=${pattern#????} ;; esac
echo | grep -q $dialect -e "$pattern" || [ $? = 1 ] || exit 2
# Not every grep can end a name with a NUL, so each file that has a match is searched again alone.
files | xargs -0 sh -c '
  dialect=$1 pattern=$2
  shift 2
  [ $# = 0 ] || found=$(grep -lsI $dialect -e "$pattern" -- "$@"; echo .)
  for f; do
    case $found in *"$f"*) [ -L "$f" ] || grep -nsI $dialect -e "$pattern" "./$f" |
      cut -c 1-100000 | while IFS= read -r line; do printf "%s\0%s\n" "$f" "$line"; done
    esac
  done' sh $dialect "$pattern"
