import time

import numpy as np
import pytest
from pyigtl import ImageMessage, StringMessage, TransformMessage

from benchmarks.scanner import igtl_server
from sonoguide.geometry import move_from_vector
from sonoguide.guidance.sources.feed import Feed
from sonoguide.guidance.sources.igtl import IgtlClient

PICTURE = np.random.default_rng(0).integers(0, 256, (30, 40), np.uint8)
POSE = move_from_vector([30, -20, 100, 20, -50, 70])
SIZE_ONLY = np.diag([0.5, 0.5, 1, 1])
CENTRE_FROM_CORNER = move_from_vector([-19.5 * 0.5, -14.5 * 0.5, 0, 0, 0, 0])
CENTRE_FROM_PIXEL = CENTRE_FROM_CORNER @ SIZE_ONLY
MARKER = move_from_vector([5, 60, -8, 90, 0, 30])


def image(matrix=None, pixels=PICTURE[None], name="Image", timestamp=100.0):
    return ImageMessage(pixels, matrix, timestamp=timestamp, device_name=name)


def transform(name, matrix, timestamp=100.0, status=None):
    message = TransformMessage(matrix, timestamp, name)
    if status:
        message.header_version, message.metadata = 2, {"Status": status}
    return message


def received(*messages, path="", **options):
    with igtl_server() as server, Feed(IgtlClient(server.url + path, **options)) as feed:
        for message in messages:
            server.send_message(message, wait=False)
        return feed.take(30).frame


@pytest.mark.parametrize(
    ("message", "mm_per_pixel"),
    [
        (image(SIZE_ONLY), 0.5),
        (image(CENTRE_FROM_PIXEL), 0.5),
        (image(np.diag([-0.5, -0.5, 1, 1])), 0.5),
        (image(SIZE_ONLY, PICTURE), 0.5),
        (image(SIZE_ONLY, np.dstack([PICTURE] * 3)[None]), 0.5),
        (image(SIZE_ONLY, PICTURE[None] * np.uint16(257)), 0.5),
        (image(), None),
        (image(np.zeros((4, 4))), None),
    ],
)
def test_a_matrix_with_no_rotation_or_shift_gives_only_the_pixel_size(message, mm_per_pixel):
    frame = received(message)
    assert np.array_equal(frame.pixels, PICTURE)
    assert (frame.mm_per_pixel, frame.tracker_pose) == (mm_per_pixel, None)


@pytest.mark.parametrize(
    ("messages", "options"),
    [
        ([image(POSE @ CENTRE_FROM_PIXEL)], {}),
        ([transform("ImageToReference", POSE @ CENTRE_FROM_PIXEL), image()], {}),
        ([transform("ImageToReference", POSE @ CENTRE_FROM_CORNER), image(SIZE_ONLY)], {}),
        ([transform("Wand", POSE), image(CENTRE_FROM_PIXEL)], {"transform": "Wand"}),
        (
            [
                transform("ImageToProbe", np.linalg.inv(MARKER) @ CENTRE_FROM_PIXEL),
                transform("ProbeToTracker", MARKER),
                transform("ProbeToReference", POSE @ MARKER),
                transform("ProbeToReference", MARKER, timestamp=100.04),
                transform("StylusToReference", MARKER),
                image(),
            ],
            {},
        ),
    ],
)
def test_a_tracker_s_pose_is_that_of_the_picture_s_centre(messages, options):
    frame = received(*messages, **options)
    assert frame.mm_per_pixel == pytest.approx(0.5)
    np.testing.assert_allclose(frame.tracker_pose, POSE, atol=1e-3)


@pytest.mark.parametrize(
    "message",
    [
        transform("ImageToReference", POSE, timestamp=99.8),
        transform("ImageToReference", POSE, status="MISSING"),
        transform("ProbeToReference", POSE),
    ],
)
def test_a_stale_invalid_or_uncalibrated_pose_is_not_used(message):
    assert received(message, image(SIZE_ONLY)).tracker_pose is None


def test_other_messages_volumes_and_other_streams_are_passed_over():
    others = StringMessage("hello"), image(pixels=np.zeros((5, 5, 5), np.uint8)), image(pixels=0 * PICTURE, name="Cam")
    assert np.array_equal(received(*others, image(), path="/Image").pixels, PICTURE)


def test_it_reconnects_to_a_server_that_comes_back():
    with igtl_server() as server:
        client = IgtlClient(server.url)
        feed = Feed(client).__enter__()
        server.send_message(image(), wait=False)
        assert feed.take(30)
    try:
        deadline = time.monotonic() + 30
        while client.trouble is None and time.monotonic() < deadline:
            assert feed.take(0.01) is None
        assert "trying again" in client.trouble
        with igtl_server(server.server_address[1]) as again:
            again.send_message(image(pixels=255 - PICTURE[None]), wait=False)
            assert np.array_equal(feed.take(30).frame.pixels, 255 - PICTURE)
    finally:
        feed.__exit__()
