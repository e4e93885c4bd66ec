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
CALLS_MAIN = r"\bpip(?:\._internal)?\.main *\(|from pip\b[\w.]* import .*main"
# Where it has one all the same, it is told why it cannot go on. It shows by arguments that are not
# its process's own. get-pip.py has those too, and ends after its call.
STOP_A_PROGRAM = """\
_given=$*; _given=${_given#"$1"}
case $(command -p tr '\\0' ' ' <"/proc/$PPID/cmdline") in *"$_given ") ;; *)
  case $_given in " install --upgrade --force-reinstall "*) ;; *)
    echo "hermes-sfw: this program calls pip's main(), which would end it. Have it start" \\
      "'python -m pip', or install its packages by a command of their own." >&2
    exit 1
  esac
esac
"""
