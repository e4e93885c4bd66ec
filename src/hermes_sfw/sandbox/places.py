"""The places that a ring may have. All others are closed. A relative one is in the home."""

from __future__ import annotations

# Every ring reads these. Of /opt it reads the folders that hold a toolchain.
SYSTEM = """
    /usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /proc /sys /nix /gnu /snap /etc/resolv.conf
    /run/current-system /var/lib/dpkg /var/lib/rpm /var/lib/alternatives /var/lib/ca-certificates
    /var/cache/fontconfig /home/linuxbrew/.linuxbrew /System /Library /Applications /var/db
    /var/select
""".split()
TOOLCHAINS = """
    .nvm .pyenv .rustup .cargo/bin .volta .fnm .asdf .nodenv .bun/bin .sdkman/candidates .conda/envs
    miniconda3 miniforge3 anaconda3 .local/pipx .local/share/pipx .local/share/uv/python
    .local/share/uv/tools .local/share/fnm .local/share/mise .local/state/mise .config/mise
    .cache/node/corepack .tool-versions .python-version .config/uv/.python-version
""".split()
HERMES_TOOLCHAINS = ["bin", "node", "python", "tools"]  # what its installer brings, in its home
DEVICES = "null zero full random urandom shm nvidia* dri kfd dtracehelper".split()

# Only the outer ring has these.
TERMINALS = ["tty", "ptmx", "pts", "ttys*"]
DATABASES = ["/run/postgresql", "/run/mysqld"]  # their sockets, for code generators
GIT_SETTINGS = ".gitconfig .config/git/config .config/git/ignore .config/git/attributes".split()
CACHES = [".cache", "Library/Caches", ".rustup", ".cargo/registry", ".cargo/git"]
# What a manager keeps in the home, by its name. A project's script gets those that are there.
HOMES = {
    "npm": [".npm", ".config/configstore"],
    "pnpm": ".pnpm-store .local/state/pnpm .local/share/pnpm Library/pnpm".split(),
    "yarn": [".yarn", ".config/yarn"],
    "bun": [".bun/install"],
    "cargo": [".cargo"],
    "uv": [".local/share/uv"],
    "poetry": [".local/share/pypoetry", ".local/share/virtualenv"],
    "pdm": [".local/state/pdm", ".local/share/pdm", ".local/share/virtualenv"],
    "pipenv": [".local/share/virtualenv", ".local/share/virtualenvs"],
}
# The manager's own, by its registry.
SETTINGS = {
    "npm": ".npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pnpm Library/Preferences/pnpm".split(),
    "pypi": ".pip .pydistutils.cfg .config/pip .config/uv .config/pypoetry .config/pdm".split()
    + [f"Library/Application Support/{name}" for name in ("pip", "pypoetry", "pdm")],
}
# A manager gets these only if one of its sources needs them.
GIT_LOGINS = [".git-credentials", ".config/git/credentials", ".config/gh"]
HOST_LOGINS = [".netrc"]

# A dependency's code writes these. In the folder of caches it can also add new ones.
BUILD_CACHES = [".node-gyp", ".electron-gyp", ".cmake-js", ".ccache"]
BUILD_CACHES_IN_CACHE = """
    node-gyp node-pre-gyp Cypress electron electron-builder ms-playwright puppeteer prisma
    checkpoint-nodejs mongodb-binaries sentry-cli ccache sccache Mozilla.sccache go-build zig
""".split()
BUILD_CACHE_VARIABLES = """
    PLAYWRIGHT_BROWSERS_PATH CYPRESS_CACHE_FOLDER PUPPETEER_CACHE_DIR ELECTRON_CACHE CCACHE_DIR
    SCCACHE_DIR electron_config_cache npm_config_devdir
""".split()
# It must not be the first to make these, since other projects take code or keys from them.
OTHERS_CACHES = """
    pip pipx pipenv pdm pypoetry uv yarn Yarn pnpm node deno pre-commit prek mise huggingface
""".split()

# These are closed although they lie in a place that can be read.
IN_THE_SYSTEM = ["/usr/src", "/usr/local/src", "/Library/Keychains", "/System/Volumes/Data"]
TOKENS_IN_THE_SYSTEM = """
    /etc/environment /etc/npmrc /etc/pip.conf /etc/xdg/pip /etc/uv /usr/etc/npmrc
    /usr/local/etc/npmrc
""".split()
GIT_IN_THE_SYSTEM = "/etc/gitconfig"  # only if it holds a login, since git fails without it
# The inner ring reads no hidden entry of a project but these, and none with a key's name.
HIDDEN_BUT_NEEDED = """
    .pnp.* .yarn .venv .nvmrc .*-version .tool-versions .babelrc* .gitignore .gitattributes
    .git_archival.txt .pdm-python
""".split()
HIDDEN_KEYS = (".env", ".npmrc", ".yarnrc", ".pypirc", ".netrc")  # closed even if they are in git
KEYS_IN_A_PROJECT = """
    *.env env.local *.pem *.key *.p12 *.pfx id_rsa* id_ed25519* *credentials*.json secrets.*
    *.tfstate *.tfvars bunfig.toml npmrc pip.conf
""".split()

# The keys that get a decoy.
DECOYS = """
    .ssh/id_* .ssh/*.pem .aws/credentials .kube/config .docker/config.json .vault-token
    .azure/msal_token_cache.json .config/gcloud/application_default_credentials.json
    .config/gcloud/credentials.db .config/solana/id.json .bitcoin/wallet.dat .ethereum/keystore/*
""".split()
HERMES_DECOYS = [".env", "auth.json"]
