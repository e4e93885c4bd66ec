"""The places that the sandbox protects or keeps open. A relative one is in each home."""

from __future__ import annotations

# Never read or changed, and neither is what a link in them leads to.
CREDENTIALS = """
    .ssh .gnupg .password-store .pki .vault-token .pgpass .my.cnf .pypirc .s3cfg .boto
    .aws .azure .oci .kube .docker .terraform.d/credentials.tfrc.json .gem/credentials
    .config/gcloud .config/doctl .config/hcloud .config/rclone .config/containers .config/op
    .config/glab-cli .config/hub .config/sops .local/share/keyrings .local/share/kwalletd
    .claude/.credentials.json .claude.json .codex/auth.json .bash_history .zsh_history
    .bitcoin .electrum .ethereum .foundry/keystores .config/solana Library/Keychains
""".split()
# Never read or changed. Links in them lead to ordinary places, such as the user's documents.
APPLICATIONS = """
    .mozilla .thunderbird .config/mozilla .config/google-chrome .config/chromium
    .config/BraveSoftware .config/microsoft-edge .config/vivaldi .config/opera .var/app
    snap/firefox snap/chromium .config/Exodus Library/Cookies Library/Safari
""".split() + [
    f"Library/Application Support/{name}"
    for name in "Google/Chrome Chromium BraveSoftware Firefox Bitcoin Electrum Exodus".split()
]
# Like CREDENTIALS, unless a dependency comes from a source that needs them.
GIT_LOGINS = [".git-credentials", ".config/git/credentials", ".config/gh"]
HOST_LOGINS = [".netrc"]
# Variables that name more credentials, or a socket that acts with the user's rights.
CREDENTIAL_VARIABLES = """
    KUBECONFIG AWS_SHARED_CREDENTIALS_FILE GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG
    AZURE_CONFIG_DIR DOCKER_CONFIG GNUPGHOME SSH_AUTH_SOCK DOCKER_HOST
""".split()
# Sockets, and folders of them, through which a script could act outside the sandbox.
SOCKETS = """
    /run/docker.sock /var/run/docker.sock /run/containerd /run/podman /run/dbus /run/systemd/private
    /run/secrets
""".split()
# The same in the user's own folder under /run, which also holds toolchains such as fnm's.
SESSION_SOCKETS = """
    bus systemd gnupg keyring gcr docker.sock podman containers ssh-agent.socket openssh_agent
""".split()
# Globs for what only root can read.
ROOTS_SECRETS = ["/etc/*shadow*", "/etc/ssl/private", "/etc/ssh/*_key", "/home/*/.ssh"]
# In a temporary folder: Hermes's copy of the terminal's variables, our tickets, agents' sockets.
TEMPORARY = ("hermes", "sfw-", "ssh-", "tmux-", "krb5cc")

# Read, but never changed or created: something runs what they say.
START_UP_FILES = """
    .profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshrc .zshenv .zprofile
    .zlogin .zlogout .kshrc .cshrc .tcshrc .login .xprofile .xinitrc .xsession .xsessionrc
    .pam_environment .gitconfig .npmrc .vimrc .tmux.conf
""".split()
START_UP_FOLDERS = """
    .bashrc.d .oh-my-zsh .config/autostart .config/systemd .config/environment.d .config/fish
    .config/git .local/share/systemd Library/LaunchAgents
""".split()
SYSTEM_START_UP = """
    /etc /boot /var/spool/cron /usr/lib/systemd /Library/LaunchAgents /Library/LaunchDaemons
""".split()
# These lie where the managers create files, so only a mount can protect them.
CREDENTIALS_IN_CACHES = [".cache/huggingface/token"]
START_UP_IN_TOOLCHAINS = [".cargo/env", ".nvm/nvm.sh", ".local/bin/env"]

# Where installs write. Those that are missing are made for the time of the run.
CACHES = """
    .cache .npm .yarn .bun .cargo .node-gyp .electron-gyp .cmake-js .pnpm-store .config/configstore
    .config/yarn .local/state .local/share/pnpm .local/share/uv .local/share/pipx .local/share/pdm
    .local/share/virtualenv .local/share/virtualenvs .local/share/pypoetry
""".split()
MAC_CACHES = ["Library/Caches", "Library/pnpm"]
USERS_PROGRAMS = [".local/bin", ".local/lib", ".local/include", ".local/share/man"]
# Where `auto` lets an install add entries, if mounts can protect what is there.
SHARED_FOLDERS = [".config", ".local/share"]

# What `strict` leaves readable in a home.
TOOLCHAINS = """
    .nvm .pyenv .rustup .volta .fnm .asdf .nodenv .conda miniconda3 miniforge3 anaconda3 .local/pipx
    .local/share/fnm .local/share/mise .config/mise .tool-versions .python-version
""".split()
SETTINGS = """
    .npmrc .yarnrc .yarnrc.yml .bunfig.toml .gitconfig .pip .pydistutils.cfg .config/git
    .config/pnpm .config/pip .config/uv .config/pypoetry .config/pdm Library/Preferences/pnpm
""".split()

# The keys that get a decoy.
DECOYS = """
    .ssh/id_* .ssh/*.pem .aws/credentials .kube/config .docker/config.json .vault-token
    .azure/msal_token_cache.json .config/gcloud/application_default_credentials.json
    .config/gcloud/credentials.db .config/solana/id.json .bitcoin/wallet.dat .ethereum/keystore/*
""".split()
HERMES_DECOYS = [".env", "auth.json"]
# If one of these is a link, its target is protected like Hermes's home.
HERMES_KEYS = [*HERMES_DECOYS, "config.yaml"]
# Hermes acts on what these say when it starts.
HERMES_START_UP = [".env", "config.yaml", "SOUL.md"]
# What is hidden where Hermes's home is the user's home too. An install may need a part of one of
# these, such as one skill, but never gets it whole.
HERMES_OWN = """
    .env auth.json config.yaml SOUL.md state.db state.db-wal auth backups cache checkpoints cron
    gateway hooks logs matrix mcp-tokens memories pairing pastes platforms plugin-data plugins
    profiles sandboxes sessions shared skills state-snapshots whatsapp
""".split()
# The same, as globs for files.
HERMES_FILES = """
    .env.* auth.* config.yaml* *.db *.db-* *auth*.json *token*.json *secret*.json *cred*.json
    *pairing*.json webhook_subscriptions.json honcho.json mem0.json processes.json .hermes_history
""".split()
# These are hidden there too, unless the install is in them.
HERMES_PROJECTS = ["hermes-agent", "scripts"]
# What Hermes's installer brings. It can be read.
HERMES_TOOLCHAINS = ["bin", "node", "python", "tools"]
