"""Has each Node manager start its scripts through a program of ours.

All managers get their hook, whichever is called, since a project's script may start another.
"""

from __future__ import annotations

import json
import os

from ..installer import Hook
from ..model import Machine

BASH_FOLDER = "bin"
_FOLDER = "FIREWALL_SCRIPT_FOLDER"
# A git dependency can set a script's variables, such as LD_PRELOAD. So they travel under a prefix.
_GIVEN = "FIREWALL_GIVEN_"
SHELLS = ("npm_config_script_shell", "pnpm_config_script_shell")
# Yarn 1 and npx do not use the chosen shell for install scripts, so Node loads this first. A later
# Yarn has a shell built in, and loads it as a plugin.
_PATCH = """\
const processes = require("child_process"), { spawn } = processes;
const hooked = (words, options) => {
  const env = { ...process.env, [FOLDER]: options.cwd };
  for (const [name, value] of Object.entries(options.env ?? process.env)) env[GIVEN + name] = value;
  return spawn(HOOK, words, { ...options, shell: false, env });
};
if (module.parent?.id === "internal/preload") {
  processes.spawn = (file, args, options) => {
    if (options?.env?.npm_lifecycle_event && options.cwd) {
      if (options.shell === true) return hooked([SHELL, "-c", [file, ...args].join(" ")], options);
      if (file === "sh" && args[0] === "-c") return hooked([SHELL, ...args], options);
    }
    return spawn(file, args, options);
  };
}
module.exports = { name: "hermes-sfw", factory() {
  processes.spawn = (file, args, options) =>
    file === "git" || !options?.cwd ? spawn(file, args, options) : hooked([file, ...args], options);
  const wrapScriptExecution = async (run, project, locator, name, given) => {
    if (project.tryWorkspaceByLocator(locator)) return run;
    const { script, args, cwd, env, stdout, stderr } = given;
    const words = [SHELL, "-c", args.length ? `${script} "$@"` : script, name, ...args];
    return () => new Promise((end) => {
      const child = hooked(words, { cwd, env, stdio: ["ignore", "pipe", "pipe"] });
      child.stdout.pipe(stdout, { end: false });
      child.stderr.pipe(stderr, { end: false });
      child.on("error", () => end(126)).on("close", (code) => end(code ?? 1));
    });
  };
  return { hooks: { wrapScriptExecution } };
} };
"""


def unpacked(env: dict[str, str]) -> tuple[str, dict[str, str]]:
    """From a hook's variables: the script's folder as its manager names it, and its variables."""
    if _FOLDER not in env:
        return os.path.dirname(env.get("npm_package_json", "")), env
    given = (name for name in env if name.startswith(_GIVEN))
    return env[_FOLDER], {name.removeprefix(_GIVEN): env[name] for name in given}


def preload(program: str) -> str:
    """Our part of NODE_OPTIONS, given the hook called `run`."""
    return "--require " + json.dumps(f"{program}-preload.cjs", ensure_ascii=False)


def variables(machine: Machine, hook: Hook, shell: str, node_options: str) -> dict[str, str]:
    """The variables that lead every script to `hook`. The last two are the user's settings."""
    env, program = dict.fromkeys(SHELLS, hook("sh", [shell])), hook("run", [])
    values = json.dumps([program, shell, _FOLDER, _GIVEN])
    start = f"const [HOOK, SHELL, FOLDER, GIVEN] = {values};\n"
    plugin = f"{program}-plugin.cjs"
    for path in (f"{program}-preload.cjs", plugin):  # Node loads a file only once
        with open(path, "w") as file:
            file.write(start + _PATCH)
    env["NODE_OPTIONS"] = f"{machine.env.get('NODE_OPTIONS', '')} {preload(program)}".strip()
    env["YARN_PLUGINS"] = ";".join(filter(None, (machine.env.get("YARN_PLUGINS"), plugin)))
    # The .npmrc of a git dependency could name programs of its own in these.
    env["npm_config_node_options"] = f"{node_options} {env['NODE_OPTIONS']}".strip()
    env["npm_config_git"] = machine.env.get("npm_config_git") or machine.which("git") or "git"
    return env


def for_bun(machine: Machine, hook: Hook, shell: str) -> dict[str, str]:
    """One more, where there is bun: it takes the first bash on PATH."""
    if not machine.which("bun"):
        return {}
    folder = hook(f"{BASH_FOLDER}/bash", [machine.which("bash") or shell]).removesuffix("/bash")
    return {"PATH": f"{folder}:{machine.env.get('PATH', '')}"}
