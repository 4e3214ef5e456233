"""Data sets as people save them, and what is said of broken ones."""

import unicodedata

import numpy as np
import pytest
from PIL import Image

from orchestrator.errors import InputError
from orchestrator.models.data.calibration import calibration_samples
from orchestrator.models.data.inputs import Input
from orchestrator.models.evaluating.data_set import open_data_set
from orchestrator.models.evaluating.fitting import fit
from orchestrator.models.evaluating.labels import labels_for
from orchestrator.models.evaluating.samples import calibration_data
from orchestrator.spec.evaluate import EvaluateSpec
from orchestrator.spec.steps import Calibrated, ImageOptions

NAMES = ["val/a cat, 2.png", "val/猫 é.PNG"]
X = Input("x", "float32", (1, 2))


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (2, 2)).save(folder / name, "png")


def labels_of(path):
    return labels_for(open_data_set(path), EvaluateSpec.model_construct(data=path)).values.tolist()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("{0} 3\n{1} 10\n", "utf-8"),
        ("{0}\t3\r\n\r\n{1}\t10", "utf-16"),
        ("# validation\r  {0}   3  # easy\r{1}\u3000\uff11\uff10\r", "gb18030"),
        ('path,label\n"{0}",3\n"{1}","10"\n,\n', "utf-8-sig"),
        ("sep=;\nFile name;Class\n{0};3.0;\n{1};10.0;\n", "utf-8"),
        ("./{0}\u00a03\n\u201c{1}\u201d, 10\n", "utf-8"),
        ("{0} 3.000000000000000000e+00\n{1} 1.00E+01\n", "utf-8"),
        ('path,label,name\n"{0}","3","cat"\n{1},10,a dog\n', "utf-8"),
        ("{0} 3 cat\n{1} 10\n", "utf-8"),
        ("{windows} 3\n{mac} 10\n", "utf-8"),
        ("{folder}/{0} 03\n\ufeff{1} +10\n", "utf-8"),
    ],
)
def test_a_list_is_read_however_it_was_saved(tmp_path, text, encoding):
    touch(tmp_path, *NAMES)
    spellings = {"windows": NAMES[0].replace("/", "\\"), "mac": unicodedata.normalize("NFD", NAMES[1])}
    (tmp_path / "list.txt").write_bytes(text.format(*NAMES, folder=tmp_path, **spellings).encode(encoding))
    assert open_data_set(tmp_path / "list.txt").files == [tmp_path / name for name in NAMES]
    assert labels_of(tmp_path / "list.txt") == [3, 10]


@pytest.mark.parametrize(
    ("last", "problem"),
    [
        ("gone.png 1", "there is no file .*gone.png"),
        ("a.png", "this line has no label"),
        ("a.png one", "this line has a class's name"),
        ("a.png 1.5", "this line has other numbers"),
        ("a.png -1", "label -1 is out of range"),
        ("a.txt 1", "'a.txt 1' names no image"),
    ],
)
def test_a_bad_line_is_named(tmp_path, last, problem):
    touch(tmp_path, "a.png")
    (tmp_path / "list.txt").write_text(f"a.png 0\n\na.png 1\n{last}\n")
    with pytest.raises(InputError, match=f"list.txt:4: {problem}"):
        labels_of(tmp_path / "list.txt")


def test_classes_count_in_sorted_order_unless_they_are_numbers(tmp_path):
    touch(tmp_path / "named", "dog/1.png", "ant/deep/1.jpg", "ant/._1.jpg", ".cache/1.png", "__MACOSX/1.png")
    (tmp_path / "named/cat").mkdir()
    touch(tmp_path / "numbered", "10/1.png", "2/1.png")
    (tmp_path / "list.txt").write_text("named/dog/1.png tabby cat\nnamed/dog/1.png ant\n")
    assert [labels_of(tmp_path / name) for name in ("named", "numbered", "list.txt")] == [[0, 2], [10, 2], [1, 0]]


@pytest.mark.parametrize("labels", [[2, 0], [[2.0], [0.0]], [[0, 0, 1], [1, 0, 0]]])
def test_an_npz_may_hold_numbers_or_one_hot_rows(tmp_path, labels):
    np.savez(tmp_path / "val.npz", x=np.zeros((2, 2)), labels=labels)
    assert labels_of(tmp_path / "val.npz") == [2, 0]


@pytest.mark.parametrize(
    ("arrays", "problem"),
    [
        ({"x": np.zeros((3, 2)), "labels": [0, 1]}, r"different numbers of samples \(x: 3, labels: 2\)"),
        ({"x": np.zeros((2, 3)), "labels": [0, 1]}, r"has shape \[3\], and input 'x' takes \[1, 2\]"),
        ({"x": np.zeros((2, 2)), "labels": [0, 0.5]}, "sample 1: the label is not one class's number"),
        ({"x": np.zeros((2, 2)), "labels": np.array([0, {}], object)}, "'labels' in .* is not a plain array"),
        ({"a": np.zeros((2, 2)), "b": [0, 1]}, "no array for any input, only: a, b"),
        ({"x": np.zeros((2, 2))}, "has no labels"),
        ({"x": np.zeros((0, 2))}, "holds no samples"),
    ],
)
def test_a_bad_npz_is_explained(tmp_path, arrays, problem):
    np.savez(tmp_path / "val.npz", **arrays)
    with pytest.raises(InputError, match=problem):
        fit(open_data_set(tmp_path / "val.npz"), [X], ImageOptions())
        labels_of(tmp_path / "val.npz")


def test_a_cut_npz_is_refused(tmp_path):
    np.savez(tmp_path / "val.npz", x=np.zeros((200, 2)))
    (tmp_path / "val.npz").write_bytes((tmp_path / "val.npz").read_bytes()[:500])
    with pytest.raises(InputError, match=r"is not a usable \.npz file"):
        open_data_set(tmp_path / "val.npz")


def test_held_out_samples_cover_the_classes_and_can_calibrate(tmp_path):
    rows = np.arange(1000)
    np.savez(tmp_path / "val.npz", x=np.stack([rows, rows], axis=1), labels=rows % 10)
    held, rest = open_data_set(tmp_path / "val.npz").split(100)
    assert (len(held.rows), sorted([*held.rows, *rest.rows])) == (100, list(rows))
    assert set(held.labels[held.rows]) == set(range(10))
    options = Calibrated.model_construct(calibration=calibration_data(held, [X], ImageOptions()))
    assert [np.load(file)[0, 0] for (file,) in calibration_samples(options, [X])] == held.rows
