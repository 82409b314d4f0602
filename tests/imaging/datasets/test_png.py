import io

import numpy as np
import pytest
from isal import isal_zlib
from PIL import Image

from sonoguide.imaging.datasets.png import encode_pngs


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (2, 7), (128, 128), (300, 411)])
def test_pillow_reads_back_every_pixel(shape):
    images = np.random.default_rng(0).integers(0, 256, (2, *shape), np.uint8)
    for image, png in zip(images, encode_pngs(images), strict=True):
        assert np.array_equal(Image.open(io.BytesIO(png)), image)


def test_the_bytes_do_not_depend_on_where_the_compressor_lies_in_memory():
    images = np.random.default_rng(0).integers(0, 2, (6, 32, 32), np.uint8)  # two greys, so that the start recurs
    in_the_way, outputs = [], set()
    for _ in range(4000):
        in_the_way.append(isal_zlib.compressobj(0))
        outputs.add(b"".join(encode_pngs(images)))
    assert len(outputs) == 1
