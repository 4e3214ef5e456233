import numpy as np
import pytest
from PIL import Image

from orchestrator.errors import InputError
from orchestrator.models.data.calibration import calibration_samples
from orchestrator.models.data.inputs import Input
from orchestrator.spec.steps import Calibrated


def samples(source, *shapes, **options):
    inputs = [Input(name, "float32", shape) for name, shape in zip("ab", shapes, strict=False)]
    found = calibration_samples(Calibrated(calibration=source, **options), inputs)
    return np.array([list(map(np.load, sample)) for sample in found])


@pytest.fixture
def photo(tmp_path):
    """Its middle is one colour, and its left and right edges are white."""
    pixels = np.full((20, 60, 3), 255, "uint8")
    pixels[:, 10:50] = (10, 20, 30)
    Image.fromarray(pixels).save(tmp_path / "photo.PNG")
    return tmp_path


def test_an_image_is_cropped_normalised_and_laid_out(photo):
    ((batch,),) = samples(photo, (1, 3, 4, 4), resize=5, mean=[1, 2, 3], scale=0.5, channels="bgr")
    np.testing.assert_array_equal(batch[0].reshape(3, -1), np.repeat([[14.5], [9], [3.5]], 16, axis=1))


def test_without_resize_the_whole_image_is_used(photo):
    ((batch,),) = samples(photo, (2, 4, 30, 3))
    assert (batch[1, 0, 0].tolist(), batch[1, 0, 15].tolist()) == ([255] * 3, [10, 20, 30])


def test_stacked_arrays_are_sampled_evenly_for_each_input(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(6).reshape(6, 1))
    np.save(tmp_path / "1.npy", -np.arange(6).reshape(6, 1, 1))
    assert samples(tmp_path, (1, 1), (1, 1), samples=3).reshape(3, 2).tolist() == [[0, 0], [2, -2], [4, -4]]


@pytest.mark.parametrize(
    ("shapes", "options", "said"),
    [
        ([(1, 10)], {}, "not a batch of any images"),
        ([(1, 3, 8, 8)], {"layout": "nhwc"}, "not a batch of nhwc images"),
        ([(1, 3, 8, 8)], {"mean": [1, 2]}, "2 values for 3 channels"),
        ([(1, 3, 8, 8)], {"resize": 4}, "smaller than the model's 8x8"),
        ([(1, 3, 8, 8), (1,)], {}, "no data for input 'a'"),
    ],
)
def test_options_that_do_not_fit_the_model_are_refused(photo, shapes, options, said):
    with pytest.raises(InputError, match=said):
        samples(photo, *shapes, **options)


def test_a_transposed_array_and_a_broken_image_are_refused(project):
    np.save(project.folder / "x.npy", np.zeros((1, 8, 8, 3)))
    with pytest.raises(InputError, match=r"has shape \[1, 8, 8, 3\]"):
        samples(project.folder / "x.npy", (1, 3, 8, 8))
    with pytest.raises(InputError, match="not a usable image"):
        samples(project.write("x.jpg", "text"), (1, 3, 8, 8))
