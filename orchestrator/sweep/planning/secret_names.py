"""Which of a plan's variables are secrets, and which only look like them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from orchestrator.devices.bundle.secret_env import CREDENTIALS_IN_URL
from orchestrator.sweep.planning.plan import Plan, Task

# Only a name's last word counts, so that TOKENIZERS_PARALLELISM and TOKEN_FILE pass.
_LOOKS_SECRET = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY|COOKIE|(^|_)(KEY|PASS|PWD|PAT|AUTH|AUTHORIZATION))"
    r"(_?\d+)?$|(^|_)(SECRET|PASSWORD)_(?!(FILE|PATH|DIR)$)",
    re.IGNORECASE,
)


def secret_names(tasks: Iterable[Task]) -> list[str]:
    return list(dict.fromkeys(name for task in tasks for name in task.job.spec.secret_env))


def warn_of_plain_secrets(plan: Plan, notify: Callable[[str, str], None]) -> None:
    """Once for each name, however many jobs have it."""
    sections = {id(one): one for task in plan.tasks for one in (task.job.spec, task.device.spec, task.device.kit)}
    places = {
        name: section.where("env", name)
        for section in sections.values()
        for name, value in section.env.items()
        if _LOOKS_SECRET.search(name) or CREDENTIALS_IN_URL.search(value)
    }
    for name, place in places.items():
        problem = f"{name} looks like a secret, and 'env' is stored in plain text"
        notify("host", f"warning: {place}: {problem}; export it, and name it in the job's 'secret_env'")
