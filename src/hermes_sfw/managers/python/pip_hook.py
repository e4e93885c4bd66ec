"""The shell text by which any pip, in any environment, comes to us. It needs Linux's /proc.

pip runs whatever PIP_PYTHON names in its own place, as `PIP_PYTHON RUNNER ARGUMENTS`.
"""

# It leaves the real command in `"$_program" "$@"`.
START = """\
_program=$(command -v "$(command -p tr '\\0' '\\n' <"/proc/$PPID/cmdline" | command -p head -n 1)")
[ "$_program" -ef "/proc/$PPID/exe" ] || _program=$(command -p readlink "/proc/$PPID/exe")
for _word do  # pip has not passed its descriptors on
  case $_word in /dev/fd/*) _word=/proc/$PPID/fd/${_word##*/};; esac
  shift; set -- "$@" "$_word"
done
"""

# pip ends its process once the hook has run. So a program that calls its `main` must have none.
CALLS_MAIN = r"pip(\._internal)?\.main *\(|from pip[._a-z]* import .*main"
# One that is started further inside a task has it already. It is told why it cannot go on.
STOP_A_PROGRAM = f"""\
_script=$(command -p tr '\\0' '\\n' <"/proc/$PPID/cmdline" | command -p grep -m 1 '\\.py$')
case ${{_script##*/}} in ""|get-pip.py|__*__.py) ;; *)
  if command -p grep -Eqs '{CALLS_MAIN}' "$_script"; then
    echo "hermes-sfw: $_script calls pip's main(), which would end it. Run it as a command of" \\
      "its own, or have it start 'python -m pip'." >&2
    exit 1
  fi
esac
"""
