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
