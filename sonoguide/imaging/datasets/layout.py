"""The names and columns of a data set on disk, shared by its writer and its reader."""

VERSION = 1
KIND = "sonoguide dataset"

MANIFEST = "manifest.json"  # appears last: a folder that has it holds a whole set
LABELS = "labels.csv"
SHEET = "contact-sheet.png"
IMAGES = "images"
STRUCTURES = "structures"
SHARDS = "shards"
UNFINISHED = "unfinished"
OUTPUTS = (IMAGES, STRUCTURES, SHARDS, LABELS, SHEET, MANIFEST)  # in the order in which they appear

SPLITS = ("train", "val", "test")
POSE_COLUMNS = tuple(f"{vector}_{axis}" for vector in "cuv" for axis in "xyz")
SHARD_BYTE = "file_byte"  # where a slice's first member starts in its shard
