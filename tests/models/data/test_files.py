"""The forms that an input's data may take."""

import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image

from orchestrator.errors import InputError
from orchestrator.models.data.inputs import resolve_inputs
from orchestrator.models.model import TensorInfo
from orchestrator.spec.inputs import InputSpec
from tests.support import save_onnx

PAIR = [TensorInfo("a", "float32", ("batch", "n")), TensorInfo("b", "int32", ("batch", "n"))]
PICTURE = TensorInfo("x", "float32", ("batch", 3, 2, 4))
PIXELS = np.arange(24, dtype="uint8").reshape(2, 4, 3) * 10
A, B = np.array([[1.5, 2.5]], "float32"), np.array([[3, 4]], "int32")


def values(declared, *entries, **dims):
    inputs = resolve_inputs([InputSpec(**entry) for entry in entries], declared, 0, dims)
    return [one.array().tolist() for one in inputs]


def save_tensor(path, array, name=""):
    path.parent.mkdir(exist_ok=True)
    onnx.save_tensor(onnx.numpy_helper.from_array(array, name), path)
    return path


def test_an_image_is_normalised_by_calibrations_keys(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "x.png")
    (plain,) = values([PICTURE], {"data": tmp_path / "x.png"}, batch=2)
    assert plain == [PIXELS.transpose(2, 0, 1).tolist()] * 2
    (normal,) = values([PICTURE], {"data": tmp_path / "x.png", "mean": [1, 2, 3], "scale": 0.5, "channels": "bgr"})
    assert normal == [((PIXELS[..., ::-1] - np.array([1, 2, 3])) * 0.5).transpose(2, 0, 1).tolist()]


def test_image_keys_need_no_data_since_a_data_set_may_use_them():
    assert values([PICTURE], {"mean": 128}) == values([PICTURE])


def test_grey_alpha_and_deep_images_give_the_same_pixels(tmp_path):
    grey = PIXELS[..., 0]
    forms = [grey, np.dstack([grey, grey // 2]), np.dstack([grey] * 3 + [grey // 2]), grey.astype("uint16") * 257]
    for index, form in enumerate(forms):
        Image.fromarray(form).save(tmp_path / f"{index}", "png")
        assert values([PICTURE], {"data": tmp_path / f"{index}"}) == [[[grey.tolist()] * 3]]


def test_a_photograph_is_turned_upright_and_lends_its_size(tmp_path):
    sideways = np.zeros((32, 16, 3), "uint8")
    sideways[:16] = 255
    exif = Image.Exif()
    exif[0x0112] = 6  # Its top belongs on the right.
    Image.fromarray(sideways).save(tmp_path / "x.JPG", "jpeg", exif=exif)
    (array,) = np.array(values([TensorInfo("x", "uint8", ("n", "c", "h", "w"))], {"data": tmp_path / "x.JPG"}))
    assert array.shape == (1, 3, 16, 32)
    assert array[..., :14].max() < 10 < 245 < array[..., 18:].min()
    channels_last = TensorInfo("x", "uint8", ("h", "w", 3))
    assert np.shape(values([channels_last], {"data": tmp_path / "x.JPG"}, h=4, w=5)[0]) == (4, 5, 3)


def test_an_npz_file_gives_each_input_its_array(tmp_path):
    np.savez(tmp_path / "named.npz", b=B, labels=[1], a=A)
    np.savez_compressed(tmp_path / "ordered.npz", A, B)
    np.savez(tmp_path / "one.npz", anything=B)
    both = [A.tolist(), B.tolist()]
    for name in ("named.npz", "ordered.npz"):
        assert values(PAIR, {"data": tmp_path / name}) == both
    assert values(PAIR, {"name": "*", "data": tmp_path / "named.npz"}) == both
    assert values(PAIR, {"data": tmp_path / "named.npz"}, {"name": "b", "value": 9}) == [A.tolist(), [[9, 9]]]
    assert values(PAIR, {"value": 0}, {"data": tmp_path / "one.npz"}) == [[[0, 0]], B.tolist()]
    undeclared = resolve_inputs([InputSpec(data=tmp_path / "ordered.npz")], None, 0)
    assert [one.array().tolist() for one in undeclared] == both


def test_a_misspelt_array_is_not_replaced_by_random_data(tmp_path):
    np.savez(tmp_path / "x.npz", a=A, bb=B)
    with pytest.raises(InputError, match=r"nothing for input 'b'\s.*no input 'bb'"):
        values(PAIR, {"data": tmp_path / "x.npz"})


def test_tensor_files_go_by_name_and_else_by_number(tmp_path):
    assert values(PAIR[:1], {"data": save_tensor(tmp_path / "x.pb", A)}) == [A.tolist()]
    save_tensor(tmp_path / "named/input_0.pb", B, "b")
    save_tensor(tmp_path / "named/input_1.pb", A, "a")
    assert values(PAIR, {"data": tmp_path / "named"}) == [A.tolist(), B.tolist()]
    for number in range(11):
        save_tensor(tmp_path / f"many/input_{number}.pb", np.array(number))
    many = [TensorInfo(f"x{number}", "int64", ()) for number in range(11)]
    assert values(many, {"data": tmp_path / "many"}) == list(range(11))


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("x.pb", b"\x08\x01\x10\x01J\x10\0\0", "not an ONNX tensor"),
        ("x.pb", b"", "not an ONNX tensor"),
        ("x.npz", b"PK\x03\x04cut", "not a usable .npz"),
        ("x.jpg", b"\xff\xd8\xffcut", "not a usable image"),
        ("x.bin", bytes([128, 255, 129, 254] * 9), "Data may be a .npy, .npz or .pb file"),
        ("set/test_data_set_0/input_0.pb", b"", "Name one set, such as .*test_data_set_0"),
        ("set/input_1.pb", b"", "has no input_0.pb"),
    ],
)
def test_unusable_data_is_named_for_what_it_is(project, name, content, problem):
    project.write(name, content)
    with pytest.raises(InputError, match=problem):
        values([PICTURE], {"data": project.folder / name.partition("/")[0]})


@pytest.mark.slow
def test_a_saved_sets_outputs_are_the_reference(project):
    nodes = [helper.make_node("Neg", ["x"], ["minus"]), helper.make_node("Exp", ["x"], ["power"])]
    end = ("FLOAT", [1, "n"])
    model = save_onnx(project.folder / "m.onnx", nodes, {"x": end}, {"minus": end, "power": end})
    for number, minus in enumerate([-A, A]):
        save_tensor(project.folder / f"test_data_set_{number}/input_0.pb", A)
        save_tensor(project.folder / f"test_data_set_{number}/output_0.pb", np.exp(A), "power")
        save_tensor(project.folder / f"test_data_set_{number}/output_1.pb", minus, "minus")
    sets = [[{"data": f"test_data_set_{number}"}] for number in range(2)]
    right, wrong = project.run({"job": {"model": model, "launches": 1, "matrix": {"inputs": sets}}})
    assert (right.verdict.accuracy, right.evidence.accuracy.reference) == ("match", "the golden files")
    assert wrong.error.code == "wrong-output"
