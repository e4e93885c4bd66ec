"""Fuzzes the reader of sfw's output with atheris: python fuzz/sfw_report.py -max_total_time=60"""

import json
import sys
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

with atheris.instrument_imports(include=["hermes_sfw"]):
    from hermes_sfw.firewall.report import Report

BLOCK = " - blocked npm package: name: evil; version: 1.0.0; reason: malware (critical)\n"
# Coverage cannot guide a fuzzer through a regular expression, so these are handed to it.
FRAGMENTS = (
    *("- blocked npm package:", " name: ", "; version: ", "; reason: ", " - https://", "\n", "\r"),
    *("🔴 blocked ", "🟢 installed ", "Potential malware detected", "- a@1", "\x1b[", "\x1b]"),
    *(" packages fetched successfully", "- 1", '{"blocked":', '[{"purlString":"', '"}]}', "[", "]"),
    *("pkg:npm/", "%40", "%ff", "\\ud800", "@", "}", "null", "9" * 5000, "=== Socket Firewall ==="),
)


def check(data):
    text = "".join(FRAGMENTS[b % len(FRAGMENTS)] if b > 127 else chr(b) for b in data)
    report = Report()
    report.read(text + "\n")
    report.read(BLOCK)
    report.read(text)
    report.read_json(text)

    findings = report.findings()
    assert any(f.kind == "blocked" and f.package == "evil" for f in findings), "a block was lost"
    assert all(part.isprintable() for finding in findings for part in finding if part)
    json.dumps(findings, ensure_ascii=False).encode()


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
