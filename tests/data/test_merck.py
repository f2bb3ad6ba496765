import zipfile

import pytest

from surrolab import InputError
from surrolab.data.merck import read_merck


@pytest.fixture
def archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "merck.zip", "w") as zip_file:
        zip_file.writestr("si/OX2_training_disguised.csv", "MOLECULE,Act,D_2,D_10\r\nM_1,7.5,1,0\r\nM_2,6.5,3,4\r\n")
        zip_file.writestr("si/OX2_test_disguised.csv", "MOLECULE,Act,D_3,D_2\nM_3,5.5,9,8\n")
        zip_file.writestr("3A4_training_disguised.csv", "MOLECULE,Act,D_1\nM_1,4.3,many\n")
        zip_file.writestr("3A4_test_disguised.csv", "MOLECULE,Act,D_1\nM_2,4.3,1\n")
    return tmp_path / "merck.zip"


def test_read_merck_aligns_splits_by_column_name_and_fills_zeros(archive):
    x, y, is_test = read_merck(archive, "OX2")
    assert x.toarray().tolist() == [[0, 1, 0], [4, 3, 0], [0, 8, 9]]
    assert (y.tolist(), is_test.tolist()) == ([7.5, 6.5, 5.5], [False, False, True])


def test_read_merck_rejects_unknown_name_bad_count_and_invalid_zip(archive):
    with pytest.raises(InputError, match="Did you mean 'OX2'"):
        read_merck(archive, "OX1")
    with pytest.raises(InputError, match=r"3A4_training.*many"):
        read_merck(archive, "3A4")
    archive.write_text("<html>Access denied</html>")
    with pytest.raises(InputError, match="not a valid zip"):
        read_merck(archive, "OX2")
