import numpy as np
import pytest

from sonoguide.drawing.sheets import contact_sheet
from sonoguide.files import SonoguideError


def test_images_run_across_then_down_with_captions_beneath():
    images = [np.full((20, 30), grey, np.uint8) for grey in (50, 100)] + [np.full((20, 30, 3), (9, 8, 7), np.uint8)]
    plain = np.asarray(contact_sheet(images, columns=2))
    assert [tuple(plain[at]) for at in ((10, 10), (10, 50), (35, 10))] == [(50,) * 3, (100,) * 3, (9, 8, 7)]
    captioned = np.asarray(contact_sheet(images, ["a caption far too long", "", "b\nc"], columns=2))
    assert captioned[24:54, :34].max() > 150 > captioned[24:54, 34:].max()


@pytest.mark.parametrize(("count", "captions"), [(0, None), (2, ["one"])])
def test_missing_images_or_captions_are_refused(count, captions):
    with pytest.raises(SonoguideError):
        contact_sheet(np.zeros((count, 8, 8), np.uint8), captions)
