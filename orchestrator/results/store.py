"""The results store: a SQLite database, and a folder of artefacts for each result."""

from __future__ import annotations

import fcntl
import json
import os
import re
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from orchestrator.errors import InputError, OrchError
from orchestrator.results.documents import decode, encode
from orchestrator.results.names import Names
from orchestrator.results.planned import not_run
from orchestrator.results.tunings import tunings_in
from orchestrator.results.types import Identity, Point, Result, Run, RunSummary

DATABASE = "orch.db"

# MIGRATIONS[n] takes a store from format n to n + 1. Users' stores depend on these: append, never edit.
MIGRATIONS = [
    [
        """CREATE TABLE runs (
            number INTEGER PRIMARY KEY, run_id TEXT NOT NULL UNIQUE, state TEXT NOT NULL,
            started_at TEXT NOT NULL, finished_at TEXT, inventory TEXT, playbook TEXT, planned INTEGER NOT NULL)""",
        """CREATE TABLE results (
            run_id TEXT NOT NULL REFERENCES runs (run_id), position INTEGER NOT NULL,
            device TEXT NOT NULL, job TEXT NOT NULL, params TEXT NOT NULL, status TEXT NOT NULL, avg_ms REAL,
            document TEXT NOT NULL, PRIMARY KEY (run_id, position))""",
        "CREATE TABLE plans (run_id TEXT PRIMARY KEY REFERENCES runs (run_id), document TEXT NOT NULL)",
        "CREATE INDEX results_by_job ON results (device, job, params, status, avg_ms, run_id)",
    ],
    [],  # A result's document may now be compressed, which an older orch could not read.
]
# Reading a store of this format or a later one needs no migration, so it may be read-only or shared with an older orch.
_OLDEST_READ_AS_IT_IS = 1
# The file shrinks when rows are deleted. A document is a few kB, so it would leave much of a larger page empty.
_FILE_LAYOUT = "PRAGMA page_size = 1024; PRAGMA auto_vacuum = FULL;"


def now() -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def path_text(path: Path | None) -> str | None:
    """A path that SQLite can hold, even if its name is not UTF-8."""
    return None if path is None else os.fsencode(path).decode(errors="backslashreplace")


class Store:
    """Safe to share between threads, and between processes that use the same folder."""

    def __init__(self, folder: str | Path | None = None, *, create: bool = False) -> None:
        self.folder = Path(folder or os.environ.get("ORCH_STORE") or "orch-results").expanduser().absolute()
        self.names = Names(self.folder / "baselines")
        self._lock = threading.RLock()
        self._unwritten: dict[object, tuple[str, tuple[object, ...]]] = {}  # These statements wait for the lock.
        path = self.folder / DATABASE
        try:
            if create or self.folder.exists():  # This also refuses a file that is in the folder's place.
                self.folder.mkdir(parents=True, exist_ok=True)
            # Reading a store that does not exist finds no runs, and leaves nothing behind.
            location = path if create or path.exists() else ":memory:"
            self._db = sqlite3.connect(location, timeout=60, check_same_thread=False)
            self._db.row_factory = sqlite3.Row
            if self._format() < (len(MIGRATIONS) if create else _OLDEST_READ_AS_IT_IS):
                self._migrate()
        except (OSError, sqlite3.Error) as error:
            fix = "Name a writable folder with --store. If the database is damaged, move it aside."
            raise InputError(f"cannot open the results store {path}: {error}", fix) from error

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._db.close()

    def begin_run(self, planned: int, inventory: Path | None, playbook: Path | None, plan: object = None) -> str:
        run_id = f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        with self._transaction() as db:
            db.execute(
                "INSERT INTO runs (run_id, state, started_at, inventory, playbook, planned) VALUES (?, ?, ?, ?, ?, ?)",
                (run_id, "unfinished", now(), path_text(inventory), path_text(playbook), planned),
            )
            db.execute("INSERT INTO plans VALUES (?, ?)", (run_id, json.dumps(plan)))
        return run_id

    @contextmanager
    def running(self, run_id: str) -> Iterator[None]:
        """Only one process at a time adds to a run. The system drops the lock when its holder dies."""
        self.run_folder(run_id).mkdir(parents=True, exist_ok=True)
        with (self.run_folder(run_id) / ".lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"run {run_id} is still running", "Wait for it, or stop that process first.") from None
            yield

    def plan_of(self, run_id: str) -> Any:
        with self._transaction() as db:
            row = db.execute("SELECT CAST(document AS BLOB) FROM plans WHERE run_id = ?", (run_id,)).fetchone()
        try:
            return json.loads(row[0] if row else "")
        except ValueError as error:
            raise self._damaged(f"the plan of run {run_id} cannot be read") from error

    def positions(self, run_id: str) -> set[int]:
        """Of the tasks that have a result."""
        with self._transaction() as db:
            return {row[0] for row in db.execute("SELECT position FROM results WHERE run_id = ?", (run_id,))}

    @property
    def kept_files(self) -> Path:
        """The files that jobs ran with, each named by its hash."""
        return self.folder / "files"

    def run_folder(self, run_id: str) -> Path:
        return self.folder / "runs" / run_id

    def end_run(self, run_id: str, state: str) -> None:
        with self._transaction() as db:
            db.execute("UPDATE runs SET state = ?, finished_at = ? WHERE run_id = ?", (state, now(), run_id))

    def forget(self, run_id: str) -> None:
        with self._transaction() as db:
            for table in ("results", "plans", "runs"):
                db.execute(f"DELETE FROM {table} WHERE run_id = ?", (run_id,))
        # A file that the first release made never shrinks until it is rewritten. If that fails, it is tried next time.
        with self._lock, suppress(sqlite3.OperationalError):
            if not self._db.execute("PRAGMA auto_vacuum").fetchone()[0]:
                self._db.executescript(f"{_FILE_LAYOUT} VACUUM;")

    def artifact_folder(self, run_id: str, position: int, device: str, job: str) -> Path:
        label = "-".join(re.sub(r"[^\w.-]+", "_", name)[:32] for name in (device, job))
        folder = self.run_folder(run_id) / f"{position + 1:03}-{label}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def add(self, run_id: str, position: int, result: Result, *, replacing: bool = False) -> None:
        """Only a tuning is `replacing`, since it measures a candidate again at each stage."""
        # A relative path lets the store be moved or copied.
        stored = result.model_copy(update={"artifacts": Path(result.artifacts).relative_to(self.folder).as_posix()})
        self._commit_with_others(
            f"{'REPLACE' if replacing else 'INSERT'} INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (run_id, position, *result.identity, result.status, result.latency_ms.avg, encode(stored)),
        )

    def find(self, reference: str) -> str:
        """The id of the run that `load` would give."""
        with self._transaction() as db:
            return str(self._find(db, reference)["run_id"])

    def load(self, reference: str) -> Run:
        """The run with this id, this unique prefix or this name, or `latest`."""
        query = "SELECT CAST(document AS BLOB), device, job, params FROM results WHERE run_id = ? ORDER BY position"
        with self._transaction() as db:
            row = self._find(db, reference)
            run = Run.model_validate({**row, "results": []})
            rows = db.execute(query, (run.run_id,)).fetchall()
        run.results = [decode(row[0], row[1:]) for row in rows]
        for result in run.results:
            result.artifacts = result.artifacts and os.path.join(self.folder, result.artifacts)
        if run.state != "finished":
            run.not_run = not_run(self.run_folder(run.run_id), self.positions(run.run_id))
        run.tuning = tunings_in(self.run_folder(run.run_id))
        return run

    def runs(self, limit: int | None = None) -> list[RunSummary]:
        """The newest runs first."""
        with self._transaction() as db:
            summaries = []
            for run in db.execute("SELECT * FROM runs ORDER BY number DESC LIMIT ?", (limit or -1,)).fetchall():
                query = "SELECT status, count(*) FROM results WHERE run_id = ? GROUP BY status"
                counts = dict(db.execute(query, (run["run_id"],)).fetchall())
                summaries.append(RunSummary.model_validate({"ok": 0, "failed": 0, "skipped": 0, **run, **counts}))
            return summaries

    def points(self, identity: Identity, until: str, limit: int) -> list[Point]:
        """A job's last successful timings up to the run `until`, oldest first."""
        query = """SELECT run_id, started_at, avg_ms FROM results JOIN runs USING (run_id)
            WHERE device = ? AND job = ? AND params = ? AND status = 'ok' AND avg_ms > 0
            AND number <= (SELECT number FROM runs WHERE run_id = ?) ORDER BY number DESC LIMIT ?"""
        with self._transaction() as db:
            return [Point(**row) for row in db.execute(query, (*identity, until, limit))][::-1]

    def earlier(self, identity: Identity, until: str, limit: int) -> list[tuple[Point, Result]]:
        """A job's last successful results up to the run `until`, oldest first, each with a point that names its run."""
        query = """SELECT run_id, started_at, CAST(document AS BLOB) FROM results JOIN runs USING (run_id)
            WHERE device = ? AND job = ? AND params = ? AND status = 'ok'
            AND number <= (SELECT number FROM runs WHERE run_id = ?) ORDER BY number DESC LIMIT ?"""
        with self._transaction() as db:
            rows = db.execute(query, (*identity, until, limit)).fetchall()
        return [(Point(run_id=row[0], started_at=row[1]), decode(row[2], identity)) for row in reversed(rows)]

    def _find(self, db: sqlite3.Connection, reference: str) -> sqlite3.Row:
        if reference.lower() == "latest":
            rows = db.execute("SELECT * FROM runs ORDER BY number DESC LIMIT 1").fetchall()
        elif named := self.names.get(reference):
            rows = db.execute("SELECT * FROM runs WHERE run_id = ?", (named[0],)).fetchall()
            if not rows:
                problem = f"the baseline '{reference}' is run {named[0]}, which is no longer in {self.folder}"
                raise InputError(problem, f"Name another with `orch baseline set {reference} RUN`.")
        else:
            query = "SELECT * FROM runs WHERE run_id >= ? AND run_id < ? LIMIT 4"
            rows = db.execute(query, (reference, reference + "\U0010ffff")).fetchall()
        if not rows:
            fix = "See `orch runs` and `orch baseline list`, or name a store with --store."
            raise InputError(f"no run '{reference}' in {self.folder}", fix)
        if len(rows) > 1:
            examples = ", ".join(row["run_id"] for row in rows)
            raise InputError(f"'{reference}' matches several runs, such as {examples}", "Give more of the id.")
        found: sqlite3.Row = rows[0]
        return found

    def _commit_with_others(self, statement: str, values: tuple[object, ...]) -> None:
        """Each commit waits for the disk, so the thread whose turn it is also writes for those that queue behind it."""
        mine = object()
        self._unwritten[mine] = statement, values
        with self._lock:
            if mine not in self._unwritten:
                return
            batch = self._unwritten.copy()
            del self._unwritten[mine]  # If the commit fails, each of the others tries again and gets its own answer.
            with self._transaction() as db:
                for one in batch.values():
                    db.execute(*one)
            for key in batch:
                self._unwritten.pop(key, None)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except ValidationError as error:
            raise self._damaged(f"a run's {error.errors()[0]['loc'][0]} cannot be read") from error
        except sqlite3.Error as error:
            if type(error) is sqlite3.DatabaseError:  # Every fault other than a corrupt file has a subclass.
                raise self._damaged(str(error)) from error
            fix = "Check the disk's free space and the folder's permissions."
            raise OrchError(f"the results store {self.folder} failed: {error}", fix) from error

    def _damaged(self, problem: str) -> OrchError:
        fix = f"Restore {DATABASE} from a backup, or move the folder aside to start a new store."
        return OrchError(f"the results store {self.folder} is damaged: {problem}", fix)

    def _migrate(self) -> None:
        if self._format() == 0:
            self._db.executescript(_FILE_LAYOUT)
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")  # Another process may be migrating, so read the format again.
            for statements in MIGRATIONS[self._format() :]:
                for statement in statements:
                    self._db.execute(statement)
            self._db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _format(self) -> int:
        version: int = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            problem = f"has format {version}, and this orch reads up to {len(MIGRATIONS)}"
            raise InputError(f"the results store {self.folder} {problem}", "Upgrade orch.")
        return version
