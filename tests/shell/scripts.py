"""Seeded shell scripts that are safe to run: they start only builtins, shells and stubs."""

import shlex

INSTALLS = (
    "npm install {}",
    "npm i -D {}",
    "pnpm --filter web add {}",
    "yarn add {}",
    "pip install {}",
    "pip -q install {}",
    "uv pip install {}",
    "cargo install {}",
    "npx {}",
)
HARMLESS = (
    "npm view {}",
    "pip show {}",
    "tool {}",
    "tool npm install {}",
    "tool 'npm install {}; it' \"is $#\"",
    'tool "it\'s" a#b {} \\; \\" \\\' ',
    "tool '$(npm install {})' \"\\`npm i\\`\"",
    "tool ${{x:-a}} $((1<<2)) $[1<<1] $'a\\'b' ${{#x}} {}",
    "tool {} # it's npm install\n:",
    "tool \\\n# it's {}\n:",
    "tool <<'T{0}'\nnpm install {0} ' \" `\nT{0}\n:",
    "tool <<T{0}\n T{0}\nnpm install \\$(npm i {0})\nT{0}\n:",
    "tool <<-T{0}\n\tnpm install\n\tT{0}\n:",
    "tool <<< 'npm install {}'",
    "x='npm install {}'",
    "[[ 'npm i' =~ ^(a|{})$ ]] || :",
    "echo npm install {} >/dev/null",
    "cd .",
)
CARRIERS = (
    *("env ", "env A=1 ", "env -u B ", "timeout 60 ", "nice -n 1 ", "nohup "),
    *("find . -maxdepth 0 -exec {} \\;", "echo | xargs ", "command ", "A=1 B='x y' ", "2>&1 "),
)
SHAPES = (
    "{a}; {b}",
    "{a}\n{b}",
    "{a} && {b}",
    "{a} &&\n\n{b}",
    "{{ {a}; }} | {{ cat >/dev/null; {b}; }}",
    "! {{ {a}; }} || {b}",
    "( {a} ) 2>&1",
    "( {a} ) & wait",
    "{{ {a}\n}} >/dev/null",
    "if {a}; then {b}; fi",
    "if false; then :; elif :; then {a}; else {b}; fi",
    "for v in 1 2; do {a}; done",
    "for ((k{n}=0; k{n}<1; k{n}++)) do {a}; done",
    "while :; do {a}; break; done",
    "until {{ {a}; :; }}; do :; done",
    "case a in b) ;; a|c) {a};; esac",
    "case a in (a) {a};& *) {b}\nesac",
    "f{n}() {{ {a}; }}; f{n}",
    "function f{n} {{\n{a}\n}}\nf{n}",
    "time {{ {a}; }}",
    "y=$( {a} )",
    ': "a $( {a} ) b"',
    ': "${{z:-$( {a} )}}"',
    "cat <( {a} )",
    "y=(1 $( {a} ))",
    "[[ -z $( {a} ) ]] || :",
    "cat <<H{n}\n$( {a} )\nH{n}\n:",
    "bash <<'H{n}'\n{{ {a}; }} </dev/null\nH{n}\n:",
)


def _escaped(text, special):
    return "".join("\\" + char if char in special else char for char in text)


QUOTINGS = (
    shlex.quote,
    lambda text: '"' + _escaped(text, '\\"$`') + '"',
    lambda text: "$'" + _escaped(text, "\\'").replace("\n", "\\n") + "'",
    lambda text: "".join("$'\\n'" if c == "\n" else c if c.isalnum() else "\\" + c for c in text),
)


class Scripts:
    """Each install names a package of its own, which starts with "pkg"."""

    def __init__(self, random):
        self._random, self._count = random, 0

    def _number(self):
        self._count += 1
        return self._count

    def _simple(self):
        random, number = self._random, self._number()
        if random.random() < 0.45:
            return random.choice(HARMLESS).format(f"other{number}")
        program, rest = random.choice(INSTALLS).format(f"pkg{number}").split(" ", 1)
        first, last, plain = program[0], program[1:], f"{program} {rest}"
        spellings = (f"'{program}'", f'"{first}"{last}', f"{first}\\{last}", f"{first}\\\n{last}")
        program = random.choice([program, program, program, f"$STUBS/{program}", *spellings])
        command = program + random.choice([" ", " ", "\t", " \\\n  "]) + rest
        command += random.choice(["", "", " 'a b'", ' "$A"', " >/dev/null", " 2>&1"])
        match random.randrange(12):
            case 6:
                return f'{random.choice(["eval", "bash -c"])} "tool $(echo a); {plain} $(echo b)"'
            case 7:
                return f"v{number}='{plain}'; {random.choice(['eval', 'bash -c'])} \"$v{number}\""
            case 0:
                return f'v{number}={program}; "$v{number}" {rest}'
            case 1:
                return f'w{number}() {{ shift; "$@"; }}; w{number} label {command}'
            case 2:
                return f'a{number}=({program} {rest}); "${{a{number}[@]}}"'
            case 3 | 4 | 5:
                carrier = random.choice(CARRIERS)
                return carrier.format(command) if "{}" in carrier else carrier + command
        return command

    def script(self, depth):
        random = self._random
        if depth <= 0:
            return self._simple()
        a, number = self.script(depth - 1), self._number()
        quoted = random.choice(QUOTINGS)(a)
        match random.randrange(16):
            case 0 | 1 | 2:
                return random.choice(["bash -c ", "env bash -ec ", "eval "]) + quoted
            case 3:
                return f": `: ;{_escaped(a, chr(92) + '$`')}`"
            case 4:
                return f': "`: ;{_escaped(a, chr(92) + chr(34) + "$`")}`"'
            case 5:
                body = _escaped(f"{{ {a}; }} </dev/null", "\\$`")
                return f"bash <<H{number}\n{body}\nH{number}\n:"
            case 6:
                file = f"s{number}.sh"
                return random.choice(
                    [
                        f"printf '%s\\n' {quoted} > {file}; bash {file}",
                        f"printf '%s\\n' {quoted} | tee {file}; bash ./{file}",
                        f"cat > {file} <<'H{number}'\n{a}\nH{number}\nbash {file}",
                    ]
                )
        return random.choice(SHAPES).format(a=a, b=self.script(depth - 2), n=number)
