"""The script by which a manager that runs on Node comes to us, however it was started.

Node loads it first if NODE_OPTIONS names it. A task may put another folder before our shims, as nvm
does, and Yarn does that for each of its scripts.
"""

# It hands the call to the program `.to-the-task` beside it. FIREWALL_CALL names a call that was
# there already. Any other verb is left to the net, so that a nested `yarn build` costs nothing.
SCRIPT = """\
const Module = require("module"), fs = require("fs"), { runMain } = Module;
const MANAGER = /\\/(?:bin|dist|releases)\\/(p?np[mx]|yarn)(?:-cli|-[\\d.]+)?(?:\\.[cm]?js)?$/;
const VERBS = `add ci clean-install create dedupe dlx exec focus i install it rebuild remove rm
  uninstall up update upgrade x`.split(/\\s+/);
const mayInstall = (name, words) =>
  name.endsWith("x") || words.some((word) => VERBS.includes(word)) ||
  (name === "yarn" && words.every((word, at) => word[0] === "-" || /^--/.test(words[at - 1])));
Module.runMain = function (...given) {
  const [node, script, ...words] = process.argv, env = process.env;
  const [, name] = (fs.existsSync(script) && MANAGER.exec(fs.realpathSync(script))) || [];
  const call = ["", words.length, words[0], words[1], env.npm_lifecycle_event].join(" ");
  if (!name || !mayInstall(name, words) || (env.FIREWALL_CALL || "").endsWith(call))
    return runMain.apply(this, given);
  const start = fs.statSync(script).mode & 0o100 ? [script] : [node, script];
  const options = { stdio: "inherit", env: { ...env, FIREWALL_CALL: call } };
  const hook = `${__dirname}/.to-the-task`;
  const child = require("child_process").spawn(hook, [...start, ...words], options);
  for (const each of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(each, () => child.kill(each));
  child.on("exit", (code, signal) => {
    if (!signal) process.exit(code);
    process.exitCode = 1;
    process.removeAllListeners(signal).kill(process.pid, signal);
  });
};
"""
