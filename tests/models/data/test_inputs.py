import numpy as np
import pytest

from orchestrator.errors import InputError
from orchestrator.models.data.inputs import Input, resolve_inputs
from orchestrator.models.model import TensorInfo
from orchestrator.spec.inputs import InputSpec

IMAGE = TensorInfo("image", "float32", ("batch", 3, 2))
IDS = TensorInfo("ids", "int8", (1, "length"))


def resolve(info, **spec):
    (resolved,) = resolve_inputs([InputSpec(**spec)], [info], seed=0)
    return resolved


def test_a_dynamic_batch_is_one_but_no_other_dimension_is_guessed():
    assert resolve(IMAGE).shape == (1, 3, 2)
    with pytest.raises(InputError, match=r"input 'ids': its shape \[1, 'length'\] is dynamic"):
        resolve(IDS)


def test_random_data_keeps_to_its_range():
    assert set(resolve(IDS, shape=[1, 500], range=[3, 5]).array().ravel()) == {3, 4, 5}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("1 2", "has 2 values"),
        ("1 2 x", "not a list of numbers"),
        ("1 2 300", "does not fit"),
        ("1 2 .5", "does not fit"),
    ],
)
def test_text_that_does_not_suit_the_input_is_refused(project, text, problem):
    with pytest.raises(InputError, match=problem):
        resolve(IDS, shape=[1, 3], data=project.write("x.txt", text))


@pytest.mark.parametrize(
    ("array", "problem"),
    [(np.zeros((1, 2, 3)), "the model takes"), (np.zeros((2, 3)), "has shape"), (np.array([{}]), "not a usable .npy")],
)
def test_an_array_that_does_not_suit_the_input_is_refused(tmp_path, array, problem):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(InputError, match=problem):
        resolve(IMAGE, data=tmp_path / "x.npy")


def test_byte_order_and_memory_order_do_not_change_the_values(tmp_path):
    values = np.arange(6).reshape(3, 2)
    np.save(tmp_path / "x.npy", np.asfortranarray(values.astype(">f4")))
    assert np.fromfile(resolve(IMAGE, data=tmp_path / "x.npy").raw_file(), "<f4").tolist() == list(range(6))


def test_a_transposed_input_has_the_same_values_under_another_key():
    cube = Input("x", "float32", (1, 3, 3, 3))
    last = cube.transposed([0, 2, 3, 1])
    np.testing.assert_array_equal(last.array(), cube.array().transpose(0, 2, 3, 1))
    assert last.raw_file().read_bytes() == last.array().tobytes() != cube.raw_file().read_bytes()
    oblong = Input("x", "float32", (2, 3, 4))
    np.testing.assert_array_equal(oblong.transposed([1, 2, 0]).transposed([2, 0, 1]).array(), oblong.array())
