#!/usr/bin/env bash
# Completion for bash; for zsh, after `autoload bashcompinit && bashcompinit`. The commands and
# options come from --help, so they are always those of the executable.
_mdmini() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local program=${COMP_WORDS[0]/#\~\//$HOME/} command=() commands help words word
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}" ''; do
    help=$("$program" "${command[@]}" --help 2>/dev/null)
    commands=$(sed -n '/^Subcommands:/I,$s/^  \([a-z]\+\) .*/\1/p' <<<"$help")
    if [[ -z $word ]] || ! grep -qxF -- "$word" <<<"$commands"; then break; fi
    command+=("$word")
  done
  case $previous/$current in
    --device/*) words='auto cpu gpu' ;;
    --class/*) words='baseline ported optimized' ;;
    */-*) words=$(sed -n 's/^ \{2,10\}\(-[a-z], *\)\?\(--[a-z-]\+\).*/\2/p' <<<"$help") ;;
    *) words=$commands ;;
  esac
  # shellcheck disable=SC2207 # plain words, and zsh has no mapfile
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _mdmini mdmini
