"""Files that usually hold secrets are kept from agents, as what they read goes to a provider."""

import fnmatch
import re
from collections.abc import Iterable, Sequence

from inputs.faults import some_of
from inputs.text import storable_text
from sandbox.files import matches

MOST_LISTED = 20

_NAMES = (
    *(".envrc", ".envrc.*", ".envs", ".flaskenv", ".dev.vars", ".secrets"),
    *("secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml"),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".git-credentials", ".pgpass", ".my.cnf"),
    *(".htpasswd", ".s3cfg", ".boto", ".dockercfg", ".vault-token", "kubeconfig", "kaggle.json"),
    *(".ssh", ".gnupg", ".aws", ".kube"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"),
    *("credentials.json", ".credentials.json", "*_credentials.json", "client_secret*.json"),
    *("*service[-_]account*.json", "*serviceaccount*.json", "*-adminsdk-*.json"),
    *("*.tfstate", "*.tfstate.backup", "*.tfvars"),
    *("token.json", ".mcp.json", ".yarnrc.yml", ".condarc", "pip.conf", "api[-_]key.txt"),
    *("secret_key", "local_token.json", "shared_servers.json"),  # of pat's own data folder
    *(".bash_history", ".zsh_history", ".python_history"),
    *(".env", ".env[._-]*", "*.env"),
)
# These are secrets only in their own folder.
_PAIRS = frozenset(
    {".docker/config.json", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials"}
    | {".config/gcloud", "gh/hosts.yml", ".codex/auth.json"}
    | {".huggingface/token", "huggingface/token", "slurm/request.json"}
)
_SSH_KEY = r"id_(rsa|dsa|ecdsa|ed25519)([_-][\w-]+)?(\.bak|\.old)?\Z"
_SECRET = re.compile("|".join([_SSH_KEY, *map(fnmatch.translate, _NAMES)]))
_BLANK = "(example|sample|template|tmpl|tpl|dist)"
_TEMPLATE = re.compile(rf"\.env.*[._-]{_BLANK}|(.*[._-])?{_BLANK}\.env")


def secret_part(path: str) -> str:
    """Return the path up to its first part with a secret's name, in any case, or "" if none has."""
    parts, parent = path.split("/"), ""
    for count, name in enumerate(map(str.lower, parts), 1):
        if (_SECRET.match(name) and not _TEMPLATE.fullmatch(name)) or f"{parent}/{name}" in _PAIRS:
            return "/".join(parts[:count])
        parent = name
    return ""


def is_secret(path: str, not_secret: Sequence[str]) -> bool:
    """Return whether the path has a secret's name, and no pattern in `not_secret` matches it."""
    return bool(secret_part(path)) and not matches(path, not_secret)


def listed(paths: Iterable[str]) -> tuple[str, ...]:
    """Return secret paths sorted and fit to store, with a secret folder in place of its files."""
    return tuple(sorted({storable_text(secret_part(path)) for path in paths}))


def notice(left_out: Sequence[str]) -> str:
    """Return one line that tells a terminal's user which secrets were left out."""
    names = "".join(c if c.isprintable() else "\ufffd" for c in some_of(left_out, MOST_LISTED))
    return (
        f"Left out, as such files usually hold secrets: {names}. "
        "To keep one, list it in not_secret in problem.toml."
    )
