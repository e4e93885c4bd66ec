"""The script by which a manager that runs on Node comes to us when it has missed its shim.

Node loads it first if NODE_OPTIONS names it. A task may put another folder before our shims, as nvm
does, and Yarn does that for each of its scripts.
"""

# It hands the call to the program `.to-the-task` beside it. FIREWALL_CALL names a call that was
# there already. A verb that is not in VERBS is left to the net, so `yarn build` costs nothing.
SCRIPT = """\
const Module = require("module"), fs = require("fs"), { runMain } = Module;
const MANAGER = /\\/(p?np[mx]|yarn)(?:-cli|-[\\d.]+)?(?:\\.[cm]?js)?$/;
const PACKAGE = /"name": *"(?:p?npm|yarn|corepack|@yarnpkg\\/cli[-a-z]*)"/;
const VERBS = `add ci cit clean-install create dedupe dlx exec focus i install install-ci-test
  install-test it rebuild remove rm uninstall up update upgrade x`.split(/\\s+/);
const managerIn = (script) => {
  try {
    const path = fs.realpathSync(script), [, name] = MANAGER.exec(path);
    const manifest = path.replace(/[^/]+\\/[^/]+$/, "package.json");
    return (path.includes("/.yarn/releases/") || PACKAGE.test(fs.readFileSync(manifest))) && name;
  } catch (_) {}
};
const mayInstall = (name, words) =>
  name.endsWith("x") || words.some((word) => VERBS.includes(word)) ||
  (name === "yarn" && words.every((word, at) => word[0] === "-" || /^--/.test(words[at - 1])));
Module.runMain = function (...given) {
  const [node, script, ...words] = process.argv, env = process.env;
  const name = managerIn(script);
  const call = ["", words.length, words[0], words[1], env.npm_lifecycle_event].join(" ");
  if (!name || !mayInstall(name, words) || (env.FIREWALL_CALL || "").endsWith(call))
    return runMain.apply(this, given);
  const isByItself = process.argv0 === "node" && !process.execArgv.length;
  const start = isByItself && fs.statSync(script).mode & 0o100 ? [] : [node, ...process.execArgv];
  const options = { stdio: "inherit", env: { ...env, FIREWALL_CALL: call } };
  const hook = `${__dirname}/.to-the-task`;
  const child = require("child_process").spawn(hook, [...start, script, ...words], options);
  for (const each of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(each, () => child.kill(each));
  child.on("exit", (code, signal) => {
    if (!signal) process.exit(code);
    process.exitCode = 1;
    process.removeAllListeners(signal).kill(process.pid, signal);
  });
};
"""
