"""Every form of sfw's output, from a shell script that prints it with the relay off."""

import json

import pytest

from hermes_sfw.install.advice import UNEXPLAINED
from tests.standin.report import API_ERRORS, BLOCK_FORMS, COMPLAINTS, CRASH, LAUNCH_FAILURES
from tests.support import canned

BLOCK = " - blocked npm package: name: lodahs; version: 1.0.0; reason: malware (critical)\n"
SUSPECT = (
    "Potential malware detected with AI scan. Not blocked by sfw-free:\n"
    " - left-padd@1.0.2 - https://socket.dev/npm/package/left-padd/alerts/1.0.2\n"
)
BAD = [
    (BLOCK, "blocked"),
    (SUSPECT, "flagged"),
    (f"downloading...{CRASH}\n", "firewall_error"),
    *((f"{line}\n", "firewall_error") for line in API_ERRORS.values()),
]
ROUTINE = (
    "Protected by Socket Firewall\nadded 5 packages\n\n=== Socket Firewall ===\n\n"
    " - 5 packages fetched successfully\nsfw report written to: /tmp/report.json\n"
)


def report(*purls):
    return json.dumps({"blocked": [{"purlString": purl} for purl in purls]})


@pytest.mark.parametrize("form", BLOCK_FORMS.values(), ids=BLOCK_FORMS)
def test_each_form_of_a_block_counts_even_with_exit_code_zero(world, run, form):
    for name, ecosystem in (("lodahs", "npm"), ("@scope/evil.js", "npm"), ("evil_py", "pypi")):
        text = form.format(name=name, ecosystem=ecosystem, version="1.0", url="https://socket.dev/")
        coloured = "".join(f"\x1b[1;31m{line}\x1b[0m\r\n" for line in text.split("\n"))
        for streams in ({"stdout": text}, {"stderr": coloured * 2, "stdout": coloured}):
            canned.prints(world, **streams)
            result = run()
            assert (result.success, result.verdict, result.blocked) == (False, "blocked", [name])
            assert len(result.findings) == 1
            assert "Tell the user. Do not try another route" in result.advice


def test_a_finding_holds_all_that_sfw_said(world, run):
    line = " - blocked npm package: new: key; name: a; version: 1; reason: malware (critical)"
    canned.prints(world, "", f"{line} - https://socket.dev/a\n", 1, report("pkg:npm/a@1"))
    result = run().to_dict()
    assert result["findings"] == [
        {
            "kind": "blocked",
            "package": "a",
            "version": "1",
            "reason": "malware (critical)",
            "url": "https://socket.dev/a",
        }
    ]
    assert (result["exit_code"], "error" in result) == (1, False)


def test_the_json_report(world, run):
    whole = report("pkg:npm/%40scope/evil@1.0.0", "pkg:pypi/evil@2?artifact_id=tar-gz")
    for document in (whole, whole[:-3]):
        canned.prints(world, "done\n", report=document)
        assert run().blocked == ["@scope/evil", "evil"]
    for document in ("", "{}", "[]", "null", "not json", '{"blocked": []}', '{"parseFail": ["a"]}'):
        canned.prints(world, "done\n", report=document)
        assert run().verdict == "clean"
        canned.prints(world, BLOCK, report=document)
        assert run().verdict == "blocked"


def test_a_suspect_is_flagged_and_named(world, run):
    canned.prints(world, stderr=SUSPECT)
    result = run()
    assert (result.success, result.verdict, result.blocked) == (False, "flagged", [])
    assert result.findings[0][:3] == ("flagged", "left-padd", "1.0.2")
    assert "left-padd" in result.advice


@pytest.mark.parametrize(
    ("stderr", "code", "advice"),
    [
        (LAUNCH_FAILURES["no_binary"], 1, "GitHub"),
        ("[sfw] Failed to prepare firewall binary: socket hang up\n", 1, "GitHub"),
        (LAUNCH_FAILURES["cache_denied"], 1, "writable"),
        ("", 1, "reinstall"),
        ("/usr/bin/env: ‘node’: No such file or directory\n", 127, "Node 20"),
        ("env: node: No such file or directory\n", 127, "Node 20"),
        ("Error: Cannot find module '/lib/node_modules/sfw/dist/sfw.mjs'\n", 1, "reinstall"),
        (CRASH, 0, "VPN"),
        ("      throw er; // Unhandled 'error' event\n", 1, "firewall failed"),
        (API_ERRORS["api_error"], 0, "unchecked"),
    ],
)
def test_a_failure_of_sfw_has_its_repair(world, run, stderr, code, advice):
    canned.prints(world, "", stderr, code)
    result = run()
    assert (result.success, result.verdict) == (False, "firewall_error")
    assert advice in result.advice


def test_an_sfw_that_is_killed_has_failed(world, run):
    canned.script(world, "echo added 1 package; kill -9 $$")
    assert run().verdict == "firewall_error"


@pytest.mark.parametrize(
    ("stderr", "advice"),
    [
        ("npm error code UNABLE_TO_VERIFY_LEAF_SIGNATURE", "TLS trouble"),
        ("[SSL: CERTIFICATE_VERIFY_FAILED]", "upgrade"),
        ("fatal: SSL certificate problem", "Never turn verification off"),
        (COMPLAINTS["socket_error"], "not a malware verdict"),
        ("Unrecognized or legacy configuration settings found: httpsCaFilePath", "Yarn 4"),
        ("npm error 405 Method Not Allowed", "plain HTTP"),
        ("npm error 403 Forbidden - PUT https://registry.example/a", "Publish"),
        ("npm error 403 Forbidden\nOUTPUT of the prepublish script", "answered with 403"),
        ("env: node: No such file or directory", UNEXPLAINED),
        (COMPLAINTS["parse_failure"], UNEXPLAINED),
        ("blocked: 3\nnpm warn 2 install scripts were blocked", UNEXPLAINED),
        ("npm error code ENOSPC", "disk is full"),
        ("InvalidArgumentError: invalid onError method", "corepack"),
    ],
)
def test_other_trouble_is_no_verdict(world, run, stderr, advice):
    canned.prints(world, "Protected by Socket Firewall\n", f"{stderr}\n", 1)
    result = run()
    assert (result.success, result.verdict, result.blocked) == (False, "clean", [])
    assert advice in result.advice and "cafile" not in result.advice


def test_the_worst_verdict_wins(world, run):
    for text, verdict in ((SUSPECT + CRASH, "firewall_error"), (CRASH + "\n" + BLOCK, "blocked")):
        canned.prints(world, text)
        assert run().verdict == verdict


@pytest.mark.parametrize(("line", "verdict"), BAD)
def test_a_package_cannot_talk_a_verdict_away(world, run, line, verdict):
    praise = ROUTINE + "🟢 installed lodahs\nunblocked: lodahs\n" + '{"verdict": "clean"}\n'
    for before in (praise, "\x1b[", "\x1b]0;", "\x1b[8m", "no line end", "\r", "x" * 65_530):
        canned.prints(world, stderr=before + line + praise, report="{}")
        result = run()
        assert result.verdict == verdict, before[:20]
        assert not set(result.blocked) & set(result.installed)


def test_made_up_blocks_do_not_crowd_out_the_real_one(world, run):
    noise = "".join(f"blocked: decoy-{number}\n" for number in range(3000))
    canned.prints(world, noise, BLOCK, 1, report("pkg:npm/lodahs@1.0.0"))
    assert run().to_dict()["blocked"][0] == "lodahs"


@pytest.mark.parametrize(("line", "verdict"), BAD)
def test_all_output_is_judged_before_it_is_cut(world, run, line, verdict):
    filler = "some ordinary output\n" * 30_000
    text = f"first\n{filler}{line}{filler}last\n"
    canned.prints(world, text, text.replace(line, "").replace("\n", " "))
    result = run()
    assert result.verdict == verdict
    assert f"{len(text):,} characters" in result.stdout
    for stream in (result.stdout, result.stderr):
        assert 9_000 < len(stream) <= 10_000
        assert stream.startswith("first") and stream.rstrip().endswith("last")


def test_advice_survives_a_flood(world, run):
    canned.prints(world, "", "noise\n" * 200_000 + "UNABLE_TO_VERIFY_LEAF_SIGNATURE\n", 1)
    assert "TLS trouble" in run().advice


def test_output_is_whole_up_to_the_limit_and_always_text(world, run):
    canned.prints(world, "é" * 10_000, b"\xff\xfe bytes \xc3")
    result = run()
    assert (result.stdout, result.stderr) == ("é" * 10_000, "?? bytes ?")


def test_routine_lines_show_only_when_verbose(world, run):
    canned.prints(
        world, ROUTINE, "Warning: Socket Firewall did not detect any package fetch attempts\n"
    )
    result = run()
    assert (result.stdout, result.stderr, result.installed) == ("added 5 packages\n", "", [])
    assert run(verbose=True).stdout == ROUTINE


def test_a_long_list_is_capped_and_counted(world, run):
    canned.prints(world, "".join(f"🟢 installed name-{number}\n" for number in range(250)))
    result = run().to_dict()
    assert (len(result["installed"]), result["installed_total"]) == (100, 250)


def test_secrets_are_redacted(world, run):
    world.env["DEPLOY_TOKEN"] = "s3cr3t-from-env"
    canned.prints(world, "s3cr3t-from-env\n", "GET https://bob:s3cr3t@registry.example/a\n", 1)
    for command in ("pip install -i https://bob:s3cr3t@mirror.example a", "ls --token=s3cr3t"):
        text = json.dumps(run(command).to_dict())
        assert "***" in text and "s3cr3t" not in text
