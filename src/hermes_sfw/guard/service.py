"""The guard as the plugin, the shell hook and `explain` use it: decide, log, and say why."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from ..config import SFWConfig
from ..firewall import discovery
from ..history.notes import Infections
from ..policy.locks import Locks
from ..profile import Profile
from ..shell.syntax import UNKNOWN, shown
from . import message
from .code import decide_code
from .decision import Action, Decision, Rules, Situation, decide
from .keyboard import Keyboard, as_edited
from .listener import Listener
from .queue import SEND_AGAIN, decide_after
from .wrappers import PrefixLength


class Text(NamedTuple):
    """What a tool call is about to run, and where."""

    text: str
    cwd: str | None  # None on a backend whose files cannot be seen
    workdir: str = ""  # the directory that the call asks for, as it was given
    is_python: bool = False
    earlier_code: str = ""  # the Python statements that it builds on
    keyboard: Keyboard | None = None  # of the process that it is typed into
    queued: Sequence[str] = ()  # commands that will run before it
    why_cwd_is_unknown: str = ""

    @property
    def directory(self) -> str | None:
        """Where it runs."""
        return self.cwd and self.directory_from(self.cwd)

    def directory_from(self, cwd: str) -> str:
        """Where it runs if the terminal is in `cwd`."""
        return os.path.join(cwd, os.path.expanduser(self.workdir)) if self.workdir else cwd


class Guard:
    """The guard for one call. It asks for the profile and settings only if it needs them."""

    def __init__(
        self,
        find_profile: Callable[[], Profile],
        load_config: Callable[[Profile], SFWConfig],
        local: bool,
        find_home: Callable[[], str] = str,  # the profile's home, where that is quicker to get
    ) -> None:
        self._find_home = find_home
        self._find_profile, self._load_config, self.local = find_profile, load_config, local

    @property
    def profile(self) -> Profile:
        """The profile that the call belongs to."""
        return self._find_profile()

    @cached_property
    def rules(self) -> Rules:
        """The user's settings and locks."""
        config = self._load_config(self.profile)

        def sfw_needs_install() -> bool:
            return not self.local or discovery.needs_install(config.sfw_bin, self.profile)

        return Rules(config, Locks(self.profile).names(), sfw_needs_install)

    def decide(
        self,
        text: Text,
        redirects: bool,
        routed: PrefixLength | None = None,
        trust_own: bool = False,
        has_a_door: bool = False,
    ) -> Decision:
        """Read the text and decide. The other arguments are those of Situation."""
        situation = Situation(text.directory, redirects, routed, trust_own, has_a_door)
        decision = self._about_downloads(text, situation)
        if decision.action is Action.DENY or not text.directory:
            return decision
        if text.keyboard and text.keyboard.listener not in (Listener.SHELL, Listener.PYTHON):
            return decision
        return self._about_malware(text, text.directory, routed) or decision

    def _about_malware(
        self, text: Text, directory: str, routed: PrefixLength | None
    ) -> Decision | None:
        if not Infections.exist(self._find_home() or self.profile.hermes_home):
            return None
        from .infection import objection

        keys, whole = text.keyboard, text.text
        if keys:  # only whole lines run
            whole = "".join(as_edited(keys.waiting + whole).rpartition("\n")[:2])
        is_python = keys.listener is Listener.PYTHON if keys else text.is_python
        reason = objection(whole, directory, self.profile, routed, is_python)
        return (
            Decision(Action.DENY, reason) if reason and self.rules.config.guard != "off" else None
        )

    def _about_downloads(self, text: Text, situation: Situation) -> Decision:
        def rules() -> Rules:
            return self.rules

        if text.keyboard:
            return text.keyboard.decide(text.text, situation, rules)
        if text.is_python:
            return decide_code(text.earlier_code + text.text, situation, rules)
        if text.cwd and (text.queued or text.cwd == UNKNOWN):
            situation = situation._replace(cwd=text.cwd)
            decision = decide_after(text.queued, text.text, text.directory_from, situation, rules)
            if decision.reason == SEND_AGAIN and text.why_cwd_is_unknown:
                cause = f"If it was sent alone, tell the user this: {text.why_cwd_is_unknown}"
                return decision._replace(reason=f"{SEND_AGAIN} {cause}")
            return decision
        return decide(text.text, situation, rules)

    def objection(
        self, text: Text, decision: Decision, routed_form: Callable[[], str], is_first: bool = True
    ) -> str | None:
        """What the agent is told when the text must not run as it stands.

        Only the first redirect of a conversation says how to reach a tool that is not listed.
        """
        if decision.action is Action.ALLOW:
            return None
        if decision.action is Action.REDIRECT:
            return message.redirect(decision, text.workdir, is_first)
        if decision.action is Action.DENY:
            return message.denial(decision.reason)
        try:
            return message.not_routed(routed_form())
        except Exception as error:  # the text may name no manager, as in `./setup.sh`
            return message.denial(
                f"{decision.reason}, and it could not be routed ({error!r:.200}). Use the sfw tool,"
                " and ask the user to run `hermes sfw doctor`."
            )

    def log(self, text: Text, decision: Decision) -> None:
        """Log a decision, unless it is to leave the text alone."""
        if decision.action is Action.ALLOW and not decision.notes:
            return
        from ..history import record

        verdict = "unchecked" if decision.action is Action.ALLOW else decision.action.value
        command = (text.keyboard.waiting if text.keyboard else "") + text.text
        place = decision.unchecked_in or text.directory
        directory = shown(os.path.normpath(place) if place else text.workdir)
        packages = map(shown, decision.packages)
        record.intervention(self.profile, directory, command, verdict, decision.reason, packages)
