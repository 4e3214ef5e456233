"""Reading a worker's imports, which several devices' threads do at once."""

import ast
import gc

from orchestrator.models.toolchains.worker_code import imports_of


def test_other_code_that_parses_during_a_collection_does_not_break_it(tmp_path):
    """The callback stands for another thread, which gets its turn whenever a collection runs Python code."""

    def parse_something_else(_phase, _info):
        ast.parse("x = 1")

    file = tmp_path / "worker.py"
    file.write_text("import json\n" + "x = [1, 2]\n" * 2000)
    thresholds = gc.get_threshold()
    gc.set_threshold(100)
    gc.callbacks.append(parse_something_else)
    try:
        assert list(imports_of(file, "")) == ["json"]
    finally:
        gc.callbacks.remove(parse_something_else)
        gc.set_threshold(*thresholds)
