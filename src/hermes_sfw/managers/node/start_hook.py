"""The script by which a manager that runs on Node comes to us when it has missed its shim.

Node loads it first if NODE_OPTIONS names it. A task may put another folder before our shims, as nvm
does, and Yarn does that for each of its scripts.
"""

import json

from . import pnpm, yarn

# It hands the call to the program `.to-the-task` beside it. FIREWALL_CALL names a call that was
# there already. A script is left to the net, so `yarn build` costs nothing.
SCRIPT = f"const VERBS = {json.dumps([*pnpm.DOWNLOADING_WORDS, *yarn.DOWNLOADING_WORDS])};" + """
const Module = require("module"), fs = require("fs"), { runMain } = Module;
const MANAGER = /\\/(p?np[mx]|yarn)(?:-cli|-[\\d.]+)?(?:\\.[cm]?js)?$/;
const PACKAGE = /"name": *"(?:p?npm|yarn|corepack|@yarnpkg\\/cli[-a-z]*)"/;
const managerIn = (script) => {
  try {
    const path = fs.realpathSync(script), [, name] = MANAGER.exec(path);
    const manifest = path.replace(/[^/]+\\/[^/]+$/, "package.json");
    return (path.includes("/.yarn/releases/") || PACKAGE.test(fs.readFileSync(manifest))) && name;
  } catch (_) {}
};
const mayInstall = (name, words) => {
  if (name.endsWith("x")) return true;
  const verb = words.find((word) => !["-s", "--silent"].includes(word)); // or its abbreviation
  if (name === "npm") return !/^(run|run-script|start|test|-v|--version)$/.test(verb);
  const isBare = words.every((word, at) => word[0] === "-" || /^--/.test(words[at - 1]));
  return words.some((word) => VERBS.includes(word)) || (name === "yarn" && isBare);
};
const pastTheShims = (script) => { // as in `node $(which npm)`
  const shims = __dirname.replace(/[^/]+$/, ""), name = script.replace(/.*\\//, "/");
  const paths = script.startsWith(shims) ? (process.env.PATH || "").split(":") : [];
  return paths.map((each) => each + name).find((it) => !it.startsWith(shims) && fs.existsSync(it));
};
Module.runMain = function (...given) {
  const real = pastTheShims(process.argv[1]);
  if (real) given[0] = process.argv[1] = real;
  const [node, script, ...words] = process.argv, env = process.env, name = managerIn(script);
  const first = [...words, ...Array(6)].slice(0, 6);
  const call = ["", words.length, ...first, env.npm_lifecycle_event].join(" ");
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
