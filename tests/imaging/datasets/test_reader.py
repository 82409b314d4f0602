import json

import numpy as np
import pytest
import torch

import sonoguide as sg
from sonoguide.imaging.datasets.reader import SliceSet
from sonoguide.imaging.datasets.settings import FORMATS, DatasetSettings
from sonoguide.imaging.datasets.torch_dataset import SliceDataset
from sonoguide.imaging.datasets.writer import write_dataset
from sonoguide.scans.phantom import slice_structures


@pytest.fixture(params=FORMATS)
def folder(request, tmp_path, phantom):
    settings = DatasetSettings(count=40, image_size=32, format=request.param, shard_size=16, structures=True)
    write_dataset(tmp_path, [phantom], settings)
    return tmp_path


def test_a_random_batch_matches_its_labels(folder, phantom):
    batch = SliceSet(folder, "train").random_batch(50, np.random.default_rng(0))
    assert np.array_equal(batch.images, phantom.slice(batch.poses, 32, batch.mm_per_pixel[0]))
    assert (batch.size == phantom.size).all()


def test_a_torch_loader_sees_every_slice(folder, phantom):
    batches = list(torch.utils.data.DataLoader(SliceDataset(folder), batch_size=16, num_workers=1))
    assert [batch["image"].shape for batch in batches] == [(16, 1, 32, 32)] * 2 + [(8, 1, 32, 32)]
    poses = SliceSet(folder).read(range(32, 40)).poses
    assert np.allclose(batches[-1]["pose"], poses, atol=1e-5)
    assert np.array_equal(batches[-1]["structures"], slice_structures(phantom, poses, 32, 3.0))
    assert torch.equal(SliceDataset(folder)[-1]["image"], batches[-1]["image"][-1])


def test_labels_filtered_and_saved_by_a_spreadsheet_still_read(folder):
    expected = SliceSet(folder).read([30, 5])
    lines = (folder / "labels.csv").read_text().splitlines()
    edited = f"note,{lines[0]}\r\nnice,{lines[31]}\r\n,{lines[6]}\r\n\r\n"
    (folder / "labels.csv").write_bytes(edited.encode("utf-8-sig"))
    for column, wanted in zip(SliceSet(folder).read([0, 1]), expected, strict=True):
        assert np.array_equal(column, wanted)


def test_faults_are_named(folder):
    with pytest.raises(sg.SonoguideError, match="no slices in the split 'val'"):
        SliceSet(folder, "val")
    with pytest.raises(sg.SonoguideError, match="not a data set"):
        SliceSet(folder / "elsewhere")
    slices = SliceSet(folder)
    (folder / slices.labels["file"][0]).write_bytes(b"")
    with pytest.raises(sg.SonoguideError, match="write the data set again"):
        slices.read([0])
    (folder / "labels.csv").write_text((folder / "labels.csv").read_text().replace(",", ";"))
    with pytest.raises(sg.SonoguideError, match="comma-separated"):
        SliceSet(folder)
    (folder / "manifest.json").write_text(json.dumps(slices.manifest | {"version": 2}))
    with pytest.raises(sg.SonoguideError, match="version 2"):
        SliceSet(folder)
