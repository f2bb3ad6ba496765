"""Read the Merck molecular activity data sets from the publisher's zip archive (doi:10.1021/ci500747n)."""

import zipfile
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from scipy import sparse

from surrolab.core import Bools, Floats, InputError, make_unknown_name_error

_SPLIT_SUFFIXES = ("_training_disguised.csv", "_test_disguised.csv")


def read_merck(archive: Path, name: str) -> tuple[sparse.csr_matrix, Floats, Bools]:
    """Return the descriptor counts (n, d), activities (n,) and test mask (n,) of the data set `name`, such as OX2.

    Each split lists only the descriptors that occur in it. The columns are their union, in lexicographic order.
    """
    try:
        with zipfile.ZipFile(archive) as zip_file:
            members = {PurePosixPath(member).name: member for member in zip_file.namelist()}
            prefixes = {member.partition("_")[0] for member in members}
            available = [prefix for prefix in prefixes if all(prefix + suffix in members for suffix in _SPLIT_SUFFIXES)]
            if name not in available:
                raise make_unknown_name_error(f"data set in {archive}:", name, available)
            splits = [zipfile.Path(zip_file, members[name + suffix]) for suffix in _SPLIT_SUFFIXES]
            with splits[0].open() as training_file, splits[1].open() as test_file:
                headers = {*pd.read_csv(training_file, nrows=0), *pd.read_csv(test_file, nrows=0)}
            (x, y), (test_x, test_y) = (_read_split(split, sorted(headers - {"MOLECULE", "Act"})) for split in splits)
    except zipfile.BadZipFile:
        raise InputError(f"{archive} is not a valid zip file. Download it again, with a browser if needed.") from None
    return sparse.vstack([x, test_x], format="csr"), np.r_[y, test_y], np.arange(len(y) + len(test_y)) >= len(y)


def _read_split(split: zipfile.Path, columns: list[str]) -> tuple[sparse.csr_matrix, Floats]:
    """Read the counts and activities of `split` in chunks, since 3A4 would take 3 GB as a dense matrix."""
    blocks, activities = [], []
    try:
        with split.open() as file:
            for chunk in pd.read_csv(file, chunksize=2000, low_memory=False):
                activities.append(chunk["Act"].to_numpy(float))
                blocks.append(sparse.csr_matrix(chunk.reindex(columns=columns, fill_value=0).to_numpy(np.float32)))
    except (KeyError, ValueError) as error:
        raise InputError(f"{split}: expected MOLECULE, Act and columns of counts ({error}).") from None
    return sparse.vstack(blocks, format="csr"), np.concatenate(activities)
