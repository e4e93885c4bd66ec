"""Every name of Hermes's that the plugin uses, and the differences between its versions.

Most of these names are private. Each function looks for the feature that it needs, and never at
a version number.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module, util
from types import ModuleType
from typing import Any, NamedTuple

_CALL_IDS = ("task_id", "session_id", "tool_call_id", "turn_id", "api_request_id")


def _optional(name: str) -> ModuleType | None:
    """A module that only some versions of Hermes have."""
    try:
        return import_module(name)
    except ModuleNotFoundError:
        return None


# This process, and the settings


def is_running() -> bool:
    """Whether Hermes started this process."""
    return "hermes_cli" in sys.modules


def is_installed() -> bool:
    """Whether this Python can import Hermes."""
    return is_running() or util.find_spec("hermes_cli") is not None


def is_plugin_host() -> bool:
    """Whether this is the process apart from Hermes that `plugins.isolation: host` starts.

    Hermes's modules can be imported there, but they know nothing of the conversation.
    """
    return os.environ.get("HERMES_PLUGIN_HOST_PROCESS") == "1"


def isolates_plugins() -> bool:
    """Whether Hermes runs its plugins in a plugin host."""
    if is_plugin_host():
        return True
    isolation = _optional("hermes_cli.plugin_isolation")
    return bool(isolation and isolation.isolation_mode() == "host")


def version() -> str:
    """Hermes's version, for people to read."""
    return str(getattr(import_module("hermes_cli"), "__version__", "of an unknown version"))


def home() -> str:
    """The home of the profile that makes this call. It is empty outside Hermes."""
    constants = sys.modules.get("hermes_constants")
    return str(constants.get_hermes_home()) if constants else ""


@contextmanager
def in_profile(name: str) -> Iterator[None]:
    """Have `home` and the settings be a named profile's. Raises ValueError for a bad name."""
    profiles, constants = import_module("hermes_cli.profiles"), import_module("hermes_constants")
    profiles.validate_profile_name(name)
    if not profiles.profile_exists(name):
        raise ValueError(f"there is no profile called {name!r}")
    token = constants.set_hermes_home_override(str(profiles.get_profile_dir(name)))
    try:
        yield
    finally:
        constants.reset_hermes_home_override(token)


def load_startup_variables() -> None:
    """Have Hermes set the variables that it sets when it starts."""
    import_module("hermes_cli.env_loader").load_hermes_dotenv()


def parse_yaml(text: str) -> Any:
    """Parse with the library that Hermes brings. A ValueError never quotes the text."""
    own = _optional("hermes_yaml")
    yaml = own or import_module("yaml")
    try:
        if own:
            return own.safe_load(text)
        return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" (line {mark.line + 1})" if mark else ""
        raise ValueError(f"not valid YAML{place}") from None


def config() -> Any:
    """Hermes's own view of its configuration, which adds what an administrator has set."""
    module = import_module("hermes_cli.config")
    return getattr(module, "load_config_readonly", module.load_config)()


def config_if_loaded() -> Any:
    """The same, or None where importing it would cost a quarter of a second."""
    return config() if "hermes_cli.config" in sys.modules else None


def redact(text: str) -> str:
    """Hide the secrets that Hermes knows of."""
    try:
        return str(import_module("agent.redact").redact_sensitive_text(text))
    except (ImportError, AttributeError):
        return text


# The terminal


def terminal_config() -> Mapping[str, Any]:
    """The terminal's backend as `env_type`, and the directory that it starts in as `cwd`."""
    terminal = sys.modules.get("tools.terminal_tool")
    if terminal and hasattr(terminal, "_get_env_config"):
        return dict(terminal._get_env_config())
    scope = sys.modules.get("tools.terminal_scope")
    get = scope.terminal_env if scope else os.environ.get
    return {"env_type": get("TERMINAL_ENV", "") or "local", "cwd": get("TERMINAL_CWD", "")}


class BareContext:
    """Reaches the terminal as a plugin's context does, where there is no conversation."""

    def __init__(self) -> None:
        import_module("hermes_cli.config").apply_terminal_config_to_env()
        import_module("tools.terminal_tool")

    def dispatch_tool(self, name: str, arguments: Mapping[str, Any], **ids: str) -> Any:
        """Run a tool."""
        return import_module("tools.registry").registry.dispatch(name, dict(arguments), **ids)


def terminal_directory(task: str) -> str | None:
    """Where the conversation's last command left the terminal. None before the first."""
    terminal = sys.modules.get("tools.terminal_tool")
    if not hasattr(terminal, "get_session_cwd") or terminal is None:
        return None
    directory: str | None = terminal.get_session_cwd(_session_key(task))
    return directory


def _session_key(task: str) -> str:
    return str(import_module("tools.approval").get_current_session_key(default="") or task)


def interpreter_owner(task: str) -> str:
    """The key under which Hermes keeps an `execute_code` interpreter alive, or "" if unknown."""
    kernels = None if is_plugin_host() else _optional("tools.code_kernel")
    resolve = getattr(kernels, "_resolve_owner", None)
    return str(resolve(task)) if resolve else ""


def pass_to_code(names: Iterable[str]) -> None:
    """Have `execute_code` get these variables, which Hermes would drop."""
    if passthrough := _optional("tools.env_passthrough"):
        passthrough.register_env_passthrough(list(names))


def stop_signal() -> Callable[[], bool]:
    """A function that says whether the user has stopped the tool. Call it on the tool's thread.

    Calling it also tells Hermes that the tool is alive.
    """
    activity = {"start": time.monotonic(), "last_touch": time.monotonic()}

    def stopped() -> bool:
        with suppress(Exception):
            import_module("tools.environments.base").touch_activity_if_due(activity, "sfw")
        try:
            return bool(import_module("tools.interrupt").is_interrupted())
        except (ImportError, AttributeError):
            return False

    return stopped


# Approvals


class Concerns(NamedTuple):
    """What Hermes has against a command, found without asking anyone."""

    forbidden: str  # the rule that refuses it outright
    warnings: tuple[str, ...]  # what the user would be asked about


def ask_approval(command: str, terminal: Mapping[str, Any]) -> str | None:
    """Why the terminal's own check refuses the command, if it does. It may ask the user."""
    tool = import_module("tools.terminal_tool")
    sees_host = getattr(tool, "_docker_has_host_access", lambda _: True)
    answer = import_module("tools.approval").check_all_command_guards(
        command,
        terminal["env_type"],
        approval_callback=tool._get_approval_callback(),
        has_host_access=sees_host(terminal),
    )
    if answer.get("approved") is True:
        return None
    return str(answer.get("message") or answer.get("description") or "the command was denied")


def concerns(command: str) -> Concerns:
    """The parts of the terminal's check that need no answer from the user."""
    rules = import_module("tools.approval")
    protection = _optional("agent.runtime_self_protection")
    forbidden = (
        rules._match_user_deny_rule(command)
        or rules.detect_hardline_command(command)[1]
        or rules._check_sudo_stdin_guard(command)[1]
        or (protection and protection.command_deletes_runtime(command))
    )
    if rules.is_approval_bypass_active() or rules._command_matches_permanent_allowlist(command):
        return Concerns(str(forbidden or ""), ())
    warnings = [rules.detect_dangerous_command(command)[1]]
    if scanner := _optional("tools.tirith_security"):
        scan = scanner.check_command_security(command)
        if scan["action"] != "allow":
            warnings.append(repr([finding.get("rule_id") for finding in scan["findings"]]))
    return Concerns(str(forbidden or ""), tuple(filter(None, warnings)))


def gateway_objection(command: str, directory: str, task: str) -> str | None:
    """Why the gateway refuses a command: later versions read its scripts for a restart."""
    guards = _optional("tools.terminal_tool_guards")
    if guards is None or not hasattr(guards, "gateway_lifecycle_block"):
        return None
    reply = guards.gateway_lifecycle_block(
        command=command,
        env=None,
        env_type="local",
        cwd=directory,
        workdir=directory,
        session_key=_session_key(task),
    )
    return str(json.loads(reply)["error"]) if reply else None


# Other plugins, and shell hooks


class HookAnswer(NamedTuple):
    """What the `pre_tool_call` hooks say together, once any question to the user is answered."""

    refusal: str | None
    arguments: Mapping[str, Any]  # as the hooks want them


def ask_hooks(
    tool: str, arguments: Mapping[str, Any], ids: Mapping[str, Any], mark: Mapping[str, str]
) -> HookAnswer:
    """Put a call before every `pre_tool_call` hook. They get `mark` in `middleware_trace`."""
    if not is_installed():
        return HookAnswer(None, arguments)
    plugins = import_module("hermes_cli.plugins")
    context: dict[str, Any] = {name: ids.get(name) or "" for name in _CALL_IDS}
    context["middleware_trace"] = [dict(mark)]
    given, modified = dict(arguments), None  # a hook may also edit `given` in place
    if hooks_can_modify():
        refusal, modified = plugins._dispatch_pre_tool_call_hooks(tool, given, **context)
    else:
        refusal = plugins.resolve_pre_tool_block(tool, given, **context)
    return HookAnswer(refusal, modified or given)


def hooks_can_modify() -> bool:
    """Whether a hook's `modify` reply takes effect. Hermes 0.19 ignores it."""
    return hasattr(import_module("hermes_cli.plugins"), "_dispatch_pre_tool_call_hooks")


class Registrations(NamedTuple):
    """The plugins that Hermes has found, and the callbacks that they registered."""

    plugins: list[Mapping[str, Any]]  # each with `name`, `enabled` and `error`
    modules: dict[str, list[str]] | None  # of the callbacks, by hook or kind of middleware


def registrations() -> Registrations:
    """Have Hermes load its plugins, unless it has already."""
    plugins = import_module("hermes_cli.plugins")
    plugins.discover_plugins()
    manager = plugins.get_plugin_manager()
    if not (hasattr(manager, "_hooks") and hasattr(manager, "_middleware")):
        return Registrations(manager.list_plugins(), None)
    modules = {
        kind: [str(getattr(callback, "__module__", "")) for callback in callbacks]
        for kind, callbacks in {**manager._hooks, **manager._middleware}.items()
    }
    return Registrations(manager.list_plugins(), modules)
