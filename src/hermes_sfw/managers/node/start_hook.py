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
  const verb = words.find((word) => word[0] !== "-") || "run"; // npm takes any abbreviation
  if (name === "npm") return !["run", "run-script", "start", "test"].includes(verb);
  const isBare = words.every((word, at) => word[0] === "-" || /^--/.test(words[at - 1]));
  return words.some((word) => VERBS.includes(word)) || (name === "yarn" && isBare);
};
Module.runMain = function (...given) {
  const [node, script, ...words] = process.argv, env = process.env;
  if (script.startsWith(__dirname.replace(/[^/]+$/, ""))) { // a shim, as in `node $(which npm)`
    const options = process.execArgv.filter((each) => /^--[^=]+=\\S+$/.test(each));
    return handTo(script, words, { NODE_OPTIONS: [env.NODE_OPTIONS, ...options].join(" ") });
  }
  const name = managerIn(script);
  const first = [...words, ...Array(6)].slice(0, 6);
  const call = ["", words.length, ...first, env.npm_lifecycle_event].join(" ");
  if (!name || !mayInstall(name, words) || (env.FIREWALL_CALL || "").endsWith(call))
    return runMain.apply(this, given);
  const isByItself = process.argv0 === "node" && !process.execArgv.length;
  const start = isByItself && fs.statSync(script).mode & 0o100 ? [] : [node, ...process.execArgv];
  handTo(`${__dirname}/.to-the-task`, [...start, script, ...words], { FIREWALL_CALL: call });
};
const handTo = (program, words, changes) => {
  const options = { stdio: "inherit", env: { ...process.env, ...changes } };
  const child = require("child_process").spawn(program, words, options);
  for (const each of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(each, () => child.kill(each));
  child.on("exit", (code, signal) => {
    if (!signal) process.exit(code);
    process.exitCode = 1;
    process.removeAllListeners(signal).kill(process.pid, signal);
  });
};
"""
