import gzip
import json
import zipfile

import nibabel
import numpy as np
import pytest
from PIL import Image

import sonoguide as sg
from sonoguide import geometry as geo
from sonoguide.cli.main import main
from sonoguide.pose_model import align_import
from sonoguide.pose_model.align import Alignment
from sonoguide.scans.sidecar import Sidecar
from sonoguide.scans.volumes import Volume


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A tiny volume with 1 mm voxels, in which a head 150 voxels long is always found."""
    monkeypatch.setattr(align_import, "align", lambda volume, _: Alignment(np.eye(4), 2 * volume.voxel_mm[0], 1, 1))
    Volume(np.full((8, 8, 8), 9, np.uint8), np.eye(4)).save(tmp_path / "in.nii")
    return tmp_path / "in.nii"


def test_a_published_series_is_aligned_and_carries_no_identifier(tmp_path, shared_data, capsys):
    with zipfile.ZipFile(shared_data / "scans" / "21w_dicom.zip") as archive:
        archive.extractall(tmp_path / "Jane Doe")
    out = tmp_path / "out" / "胎児.nii.gz"
    assert (
        main(["import", str(tmp_path / "Jane Doe"), "--out", str(out), "--weeks", "21", "--fetus", "A", "--json"]) == 0
    )
    report = json.loads(capsys.readouterr().out)
    assert report["warnings"] == []

    written, published = nibabel.load(out), nibabel.load(shared_data / "scans" / "21w.nii.gz")
    assert np.array_equal(written.dataobj, published.dataobj)
    assert np.allclose(written.affine, published.affine, atol=1e-3)
    found, true = Sidecar.read(report["sidecar"]), Sidecar.read(shared_data / "scans" / "21w.json")
    assert np.linalg.norm(found.world_from_head[:3, 3] - true.world_from_head[:3, 3]) < 2
    assert geo.geodesic_deg(found.world_from_head, true.world_from_head) < 5
    assert (sg.Scan.load(out).weeks, found.other) == (21, {"fetus": "A"})
    assert np.array(Image.open(report["picture"])).std() > 30

    outputs = list(out.parent.iterdir())
    assert len(outputs) == 3
    everything = b"".join([gzip.decompress(out.read_bytes()), *(path.read_bytes() for path in outputs)])
    for identifier in (b"Anonymous", b"COEMMC", b"SLICER10001", b"20221010", b"1.2.826", b"Jane"):
        assert identifier not in everything


def test_the_spine_is_refused_and_nothing_is_written(tmp_path, shared_data, capsys):
    spine = shared_data / "formats" / "SpinePhantomFreehandReconstructed.mha"
    assert main(["import", str(spine), "--out", str(tmp_path / "a.nii.gz")]) == 1
    assert "no fetal head" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_an_implausible_voxel_size_is_pointed_out_and_can_be_overridden(source, tmp_path, capsys):
    command = ["import", str(source), "--out", str(tmp_path / "a.nii.gz")]
    assert main(command) == 1
    assert "1 x 1 x 1 mm, which makes the head 150 mm long" in capsys.readouterr().err
    assert main([*command, "--voxel-mm", "0.5"]) == 0
    assert capsys.readouterr().err == ""
    assert nibabel.load(tmp_path / "a.nii.gz").header.get_zooms() == (0.5, 0.5, 0.5)
    assert main([*command[:-1], str(tmp_path / "b.nii"), "--voxel-mm", "1"]) == 0
    assert "warning: the head's size is outside" in capsys.readouterr().err


@pytest.mark.parametrize("theirs", ["a.nii.gz", "a.json", "a.png"])
def test_no_file_is_replaced(source, tmp_path, theirs, capsys):
    (tmp_path / theirs).write_text("mine")
    assert main(["import", str(source), "--out", str(tmp_path / "a.nii.gz"), "--voxel-mm", "0.5"]) == 1
    assert f"{theirs} already exists" in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"in.nii", theirs}
    assert (tmp_path / theirs).read_text() == "mine"


def test_a_full_disk_leaves_no_output(source, tmp_path, monkeypatch, capsys):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Image.Image, "save", full)
    assert main(["import", str(source), "--out", str(tmp_path / "a.nii.gz"), "--voxel-mm", "0.5"]) == 1
    assert "No space left" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [source]
