"""RKNNLite, of either generation. It logs a failure and returns -1 or None; the host reads the log."""

from __future__ import annotations

import json
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from device_agents.engines import Engine, EngineError, failing_as, load_tensor, save_array

SEE_THE_LOGS = "See the launch's logs, among the result's artefacts."


def find_api(toolkit: int) -> Any:
    try:
        from rknnlite.api import RKNNLite

        return RKNNLite
    except ImportError as error:
        if toolkit == 1:
            try:  # An RK3399Pro often has the whole toolkit instead, with the same calls.
                from rknn.api import RKNN

                return RKNN
            except ImportError:
                pass
        package = "rknn-toolkit-lite2" if toolkit == 2 else "rknn-toolkit-lite"
        fix = f"Install {package} for {sys.executable} on the device, or name another Python in the device's 'python'."
        raise EngineError("missing-library", f"the device's Python cannot import RKNNLite: {error}", fix) from error


class Rknn(Engine):
    """It has a context for each of the job's core masks, and times the first."""

    def __init__(self, job: dict[str, Any], **logging: bool) -> None:
        super().__init__(job)
        self.api = find_api(job["toolkit"])
        self.logging = logging
        self.contexts: list[Any] = []

    def versions(self) -> dict[str, str]:
        return {"numpy": np.__version__}

    def load(self) -> None:
        for mask in self.job["core_masks"]:
            # No `target`: that names a board attached to a PC.
            settings = {"core_mask": mask} if mask else {}
            with failing_as("crashed", "RKNNLite cannot start", SEE_THE_LOGS):
                context = self.api(**self.logging)
                self.contexts.append(context)
                if context.load_rknn(self.job["model"]) != 0:
                    raise EngineError("bad-model", "RKNNLite cannot read the model", SEE_THE_LOGS)
                if context.init_runtime(**settings) != 0:
                    raise EngineError("crashed", "RKNNLite cannot put the model on the NPU", SEE_THE_LOGS)

    def feed(self) -> None:
        self.arrays = [load_tensor(tensor) for tensor in self.job["inputs"]]
        # Toolkit 1 takes one type for all inputs, and assumes uint8 unless told.
        self.settings = {"data_type": self.arrays[0].dtype.name} if self.job["toolkit"] == 1 else {}

    def run(self) -> None:
        self.results = self.infer(self.contexts[0])

    def infer(self, context: Any) -> Any:
        results = context.inference(inputs=self.arrays, **self.settings)
        if results is None:
            fix = "Check the inputs' shapes: images are NHWC, and the batch is the model's rknn_batch_size."
            raise EngineError("crashed", "RKNNLite's inference failed", fix)
        return results

    def save_outputs(self) -> list[dict[str, Any]]:
        return [save_array(index, None, array) for index, array in enumerate(self.results)]

    def details(self) -> dict[str, Any]:
        print(self.contexts[0].get_sdk_version() or "")  # The host reads all versions from the log.
        return {}

    def close(self) -> None:
        for context in self.contexts:
            context.release()


class Spans:
    """When a context's inferences began and ended. Neighbours are merged as they pile up, so a long launch fits."""

    MOST = 4096

    def __init__(self) -> None:
        self.spans: list[tuple[float, float]] = []
        self.each = 1  # A span holds this many inferences.
        self._pending = 0

    def add(self, begin: float) -> None:
        if not self._pending:
            self._begin = begin
        self._pending = (self._pending + 1) % self.each
        if not self._pending:
            self.spans.append((self._begin, time.perf_counter()))
        if len(self.spans) == self.MOST:
            self.spans = [(first[0], second[1]) for first, second in zip(self.spans[::2], self.spans[1::2])]
            self.each *= 2


class OnEachCore(Rknn):
    """While the first context is timed, each of the others runs without a pause in a thread of its own."""

    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(job)
        self.threads = ThreadPoolExecutor(len(job["core_masks"]))
        self.running = threading.Barrier(len(job["core_masks"]))
        self.done = threading.Event()
        self.others: list[Future[Spans]] = []
        self.timed = Spans()
        self.warmups_left = job["warmup"]

    def timed_run(self) -> float:
        if not self.others:
            self.others = [self.threads.submit(self.keep_busy, context) for context in self.contexts[1:]]
            self.running.wait()
        started = time.perf_counter()
        elapsed_ms = super().timed_run()
        if self.warmups_left:
            self.warmups_left -= 1
        else:
            self.timed.add(started)
        return elapsed_ms

    def keep_busy(self, context: Any) -> Spans:
        spans = Spans()
        self.running.wait()
        while not self.done.is_set():
            started = time.perf_counter()
            self.infer(context)
            spans.add(started)
        return spans

    def details(self) -> dict[str, Any]:
        self.done.set()
        start, end = self.timed.spans[0][0], self.timed.spans[-1][1]
        with failing_as("crashed", "inference failed", SEE_THE_LOGS):
            everyone = [self.timed, *(other.result() for other in self.others)]
        rates = [one.each * rate(one.spans, start, end) for one in everyone]
        return {**super().details(), "contexts_per_s": rates}

    def close(self) -> None:
        self.done.set()
        self.threads.shutdown()
        super().close()


def rate(spans: list[tuple[float, float]], start: float, end: float) -> float:
    """Spans a second between two moments. One that crosses either counts by the share of it that lies within."""
    shares = (max(min(stop, end) - max(begin, start), 0) / (stop - begin) for begin, stop in spans)
    return sum(shares) / (end - start)


def create(job: dict[str, Any]) -> Engine:
    return OnEachCore(job) if len(job["core_masks"]) > 1 else Rknn(job)


def profile(runs: int) -> None:
    """The whole of a second process, in which the runtime logs each layer's time."""
    with open(".orch/job.json", encoding="utf-8") as file:
        job = json.load(file)
    # RKNNLite lowers RKNN_LOG_LEVEL unless it is verbose.
    engine = Rknn({**job, "core_masks": job["core_masks"][:1]}, verbose=True)
    try:
        engine.load()
        engine.feed()
        for _ in range(runs):
            engine.run()
    finally:
        engine.close()
