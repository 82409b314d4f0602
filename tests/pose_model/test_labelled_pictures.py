from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import sonoguide as sg
from sonoguide.geometry import locating_errors, move_from_vector, scaled
from sonoguide.pose_model.labelled_pictures import Ellipse, read_labelled_pictures
from sonoguide.pose_model.training.dice import Dice
from sonoguide.pose_model.training.pictures import PlacedPictures, _place


def read(folder, table, image=None):
    Image.fromarray(np.zeros((41, 61), np.uint8) if image is None else image).save(folder / "7_a.png")
    (folder / "labels.csv").write_bytes(table.encode())
    return read_labelled_pictures(folder)


@pytest.mark.parametrize(
    "table",
    [
        "file,plane,mm_per_pixel\n7_a.png,tc,0.2\n",
        "\ufeffFile; Plane ;mm_per_pixel;\r\n\r\n7_a.png; TC;0.2;\r\n;;;\r\n",
        'plane\tnote\tfile\tmm_per_pixel\ntc\t"a, b"\t7_a.png\t2e-1',
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, table):
    (picture,) = read(tmp_path, table)
    assert (picture.patient, picture.plane, picture.mm_per_pixel, picture.ellipse) == ("7", "tc", 0.2, None)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("name,plane\n7_a.png,tv", "'file' column"),
        ("file,plane\n7_a.png,tv\nb.png,tv", r"line 3.*b\.png"),
        ("file,plane\n7_a.png,femur", "'femur'"),
        ("file;plane;mm_per_pixel\n7_a.png;tv;0,2", "decimal point"),
        ("file,centre_x_px\n7_a.png,3", "centre_y_px"),
    ],
)
def test_a_bad_table_names_its_line_and_cause(tmp_path, table, cause):
    with pytest.raises(sg.SonoguideError, match=cause):
        read(tmp_path, table)


def test_the_public_tables_are_read_as_they_are(shared_data):
    pictures = read_labelled_pictures(shared_data / "hc18")
    assert len({picture.patient for picture in pictures}) == 248
    assert pictures[0].ellipse.perimeter_px * pictures[0].mm_per_pixel == pytest.approx(155.6, rel=0.003)


def test_crops_of_a_picture_carry_the_pose_that_they_show(tmp_path, phantom):
    image = phantom.slice(phantom.plane("tc") @ move_from_vector([8, -5, 0, 0, 0, 160]), (300, 400), 0.35)
    model, rng = sg.PoseModel.load(), np.random.default_rng(0)
    placed = PlacedPictures(read(tmp_path, "file,plane\n7_a.png,tc", image), model)
    images, poses, *_ = placed.crops(Dice(0), np.full(60, 0.8), rng.normal(0, 6, (60, 2)))
    truth = phantom.slice(scaled(poses, phantom.size), mm_per_pixel=0.8 * phantom.size)
    errors = locating_errors(
        model.predict((255 * images).clamp(max=255).byte().numpy()).poses, model.predict(truth).poses
    )
    assert np.percentile(errors.centre_mm, 80) < 2.5 and np.percentile(errors.geodesic_deg, 80) < 7


def test_a_plane_that_is_only_assumed_gets_more_slack(tmp_path):
    table = "file,plane,centre_x_px,centre_y_px,semi_major_px,semi_minor_px,angle_deg\n"
    pictures = read(tmp_path, table + "7_a.png,tv,30,20,20,15,0\n7_a.png,,30,20,20,15,0")
    crops = PlacedPictures(pictures, sg.PoseModel.load()).crops(Dice(0), np.ones(20), np.zeros((20, 2)))
    level = np.abs(crops.poses[:, 2, 2]) > 0.999
    assert set(crops.slack_mm[level]) == {1} and set(crops.slack_mm[~level]) == {4}


def test_drawn_ellipses_correct_the_scale_of_pictures_without_one(tmp_path, phantom):
    (plain,) = read(tmp_path, "file,plane\n7_a.png,tt", phantom.slice(phantom.plane("tt"), (300, 400), 0.35))
    model, drawn = sg.PoseModel.load(), replace(plain, ellipse=Ellipse(np.zeros(2), perimeter_px=420, angle_deg=0))
    assert _place([plain], model)[2] == pytest.approx([0.35 / phantom.size], rel=0.1)
    assert _place([plain, drawn], model)[2] == pytest.approx([0.5, 0.5])
