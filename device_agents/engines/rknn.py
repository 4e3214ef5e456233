"""RKNNLite, of either generation. It logs a failure and returns -1 or None; the host reads the log."""

from __future__ import annotations

import sys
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
    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(job)
        self.api = find_api(job["toolkit"])
        self.rknn: Any = None

    def versions(self) -> dict[str, str]:
        return {"numpy": np.__version__}

    def load(self) -> None:
        # No `target`: that names a board attached to a PC.
        settings = {"core_mask": self.job["core_mask"]} if self.job["core_mask"] else {}
        with failing_as("crashed", "RKNNLite cannot start", SEE_THE_LOGS):
            self.rknn = self.api()
            if self.rknn.load_rknn(self.job["model"]) != 0:
                raise EngineError("bad-model", "RKNNLite cannot read the model", SEE_THE_LOGS)
            if self.rknn.init_runtime(**settings) != 0:
                raise EngineError("crashed", "RKNNLite cannot put the model on the NPU", SEE_THE_LOGS)

    def feed(self) -> None:
        self.arrays = [load_tensor(tensor) for tensor in self.job["inputs"]]
        self.settings = {}
        if self.job["toolkit"] == 1:  # It takes one type for all inputs, and assumes uint8 unless told.
            if len({array.dtype for array in self.arrays}) > 1:
                self.arrays = [array.astype("float32") for array in self.arrays]
            self.settings = {"data_type": self.arrays[0].dtype.name}

    def run(self) -> None:
        self.results = self.rknn.inference(inputs=self.arrays, **self.settings)
        if self.results is None:
            fix = "Check the inputs' shapes: images are NHWC, and the batch is the model's rknn_batch_size."
            raise EngineError("crashed", "RKNNLite's inference failed", fix)

    def save_outputs(self) -> list[dict[str, Any]]:
        return [save_array(index, None, array) for index, array in enumerate(self.results)]

    def details(self) -> dict[str, Any]:
        print(self.rknn.get_sdk_version() or "")  # The host reads all versions from the log.
        return {}

    def close(self) -> None:
        if self.rknn is not None:
            self.rknn.release()


create = Rknn
