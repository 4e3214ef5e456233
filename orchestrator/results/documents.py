"""A result as the database holds it: its JSON, compressed since the store's format 2."""

from __future__ import annotations

import json
import zlib
from contextlib import suppress
from typing import Any

from orchestrator.results.types import Failure, Identity, Result

DAMAGED = "damaged-result"


def encode(result: Result) -> bytes:
    return zlib.compress(_json_of(result))


def as_stored(result: Result) -> Result:
    """A copy like the one that the store would give back, which lacks what only judging needs."""
    return decode(_json_of(result), result.identity)


def decode(document: bytes, identity: Identity) -> Result:
    """A document that cannot be read becomes a failed result, so that it costs no other and can be run again."""
    try:
        return Result.model_validate_json(document if document.startswith(b"{") else zlib.decompress(document))
    except (zlib.error, ValueError):
        return _damaged(*identity)


def _json_of(result: Result) -> bytes:
    text = json.dumps(result.model_dump(), ensure_ascii=False, separators=(",", ":"), default=str)
    return text.encode(errors="replace")


def _damaged(device: str, job: str, params_json: str) -> Result:
    params: dict[str, Any] = {}
    with suppress(ValueError, TypeError):  # The damage may reach beyond the document.
        params = dict(json.loads(params_json))
    fix = "Restore orch.db from a backup, or run the job again with `orch run --rerun-failed RUN`."
    return Result(
        device=device,
        pool=device.removeprefix("pool:") if device.startswith("pool:") else None,
        job=job,
        params=params,
        runtime="unknown",
        status="failed",
        error=Failure(code=DAMAGED, message="the stored result is damaged, and cannot be read", fix=fix),
    )


def is_damaged(result: Result) -> bool:
    return result.error is not None and result.error.code == DAMAGED
