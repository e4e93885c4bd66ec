name: hermes-sfw
version: 0.1.0
description: Sends the agent's package downloads through Socket Firewall, or says that it did not.
author: The hermes-sfw contributors
license: MIT
requires_hermes: ">=0.19.0"
provides_tools:
  - sfw
provides_hooks:
  - pre_tool_call
  - pre_llm_call
  - post_tool_call
  - transform_tool_result
provides_middleware:
  - tool_request
  - tool_execution
config_schema:
  sfw_bin:
    type: str
    default: sfw
    description: The firewall's program. An absolute path turns discovery off.
  timeout:
    type: float
    default: 300
    description: Seconds that one call of the sfw tool may take.
  guard:
    type: str
    default: redirect
    description: What happens to a plain install in the terminal (redirect, route or off).
  unchecked:
    type: str
    default: warn
    description: What happens to sources and managers that sfw cannot check (warn or block).
  isolated_cache:
    type: bool
    default: true
    description: Use caches that only firewalled runs fill.
  min_release_age:
    type: float
    default: 48
    description: Hours that a release must have been public before it is picked.
  install_scripts:
    type: bool
    default: true
    description: When false, no lifecycle scripts run and only wheels are installed.
  deny_packages:
    type: list
    default: []
    description: Package names or globs to refuse.
  pass_env:
    type: list
    default: []
    description: Secret variables that installs may see.
  lockdown:
    type: bool
    default: true
    description: After a block, refuse that package on every route that sfw would not check.
  alert_target:
    type: str
    default: ""
    description: Where `hermes send` reports a block or a flag.
  relay:
    type: bool
    default: true
    description: Read each request of an install. When false, there is no release age and no sandbox.
  trusted_sources:
    type: list
    default: []
    description: Hosts or globs that sfw cannot check, and that you accept all the same.
  sandbox:
    type: str
    default: auto
    description: How dependencies' install code is contained (auto, strict or off).
  sandbox_allow:
    type: list
    default: []
    description: Paths that installs may read and write all the same.
  flagged:
    type: str
    default: block
    description: With block, suspected malware neither runs nor stays. With warn, it is installed.
  min_release_age_exclude:
    type: list
    default: []
    description: Package names or globs that need not wait.
  deny_versions:
    type: list
    default: []
    description: Exact name@version pairs to refuse.
  min_name_age:
    type: float
    default: 30
    description: Days that a name must have been public before a command may add it.
  mirrors:
    type: list
    default: []
    description: Hosts or globs that serve copies of public packages, which sfw is then asked about.
  private_packages:
    type: list
    default: []
    description: Package names or globs that never leave the machine in a question.
