import numpy as np
import pytest
import scipy.io

from gpmbench.core.errors import UserError
from gpmbench.studies.lobpcg.matrix_market import read_matrix

MATRIX = [[2.5, -1, 0], [-1, 0, 4], [0, 4, -7]]
LOWER = "3 3 4\n1 1 2.5\n2 1 -1\n3 2 4\n3 3 -7\n"


def read(tmp_path, kind, body):
    (file := tmp_path / "a.mtx").write_text(f"%%MatrixMarket matrix {kind}\n% remark\n{body}")
    return read_matrix(file).toarray().tolist()


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("coordinate real symmetric", LOWER),
        ("COORDINATE Real Symmetric", LOWER.replace(" ", ";").replace("\n", "\r\n\r\n")),
        ("coordinate real symmetric", "3 3 4\n1 1 0.25D+01\n1 2 -1\n2 3 4\n3 3 -7"),
        ("coordinate real symmetric", "3 3 5\n1 1 2\n1 1 .5\n2 1 -1\n3 2 4\n3 3 -7\n"),
        ("coordinate real general", "3 3 6\n1 1 2.5\n2 1 -1\n1 2 -1\n3 2 4\n2 3 4\n3 3 -7\n"),
        ("array real symmetric", "3 3\n2.5\n-1\n0\n0\n4\n-7\n"),
        ("array real general", "3 3\n" + "\n".join(map(str, np.ravel(MATRIX)))),
    ],
)
def test_forms_of_one_matrix(tmp_path, kind, body):
    assert read(tmp_path, kind, body) == MATRIX


def test_a_pattern_has_ones_and_a_matrix_may_be_empty(tmp_path):
    assert read(tmp_path, "coordinate pattern symmetric", "2 2 3\n2 1\n2 1\n2 2") == [
        [0, 1],
        [1, 1],
    ]
    assert read(tmp_path, "coordinate real general", "2 2 0") == [[0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("kind", "body", "message"),
    [
        ("real general", "2 3 1\n1 1 1", "line 3.*not square"),
        ("real general", LOWER, r"not symmetric: \(1, 2\) is 0.0, but \(2, 1\) is -1.0"),
        ("real symmetric", "2 2 2\n1 2 1\n2 1 1", r"lists both \(1, 2\) and its mirror"),
        ("real symmetric", LOWER.replace("-7", "NaN"), "line 7.*NaN"),
        ("real symmetric", LOWER.replace("-7", "1e999"), "line 7.*infinity"),
        ("real symmetric", "2 2 2\n1 1 1e308\n2 1 1e308", "Scale them down"),
        ("real symmetric", LOWER.replace("2.5", "2,5"), "line 4.*decimal comma"),
        ("real symmetric", LOWER.replace("2 1", "2 0"), "line 5.*3 rows"),
        ("real symmetric", LOWER.replace("3 3 4", "3 3 5"), "declares 5 entries but holds 4"),
        ("real symmetric", LOWER.replace("3 3 4", "3 3 3"), "declares 3 entries but holds more"),
        ("real symmetric", "200000000 200000000 1\n1 1 1", "of them empty"),
        ("real symmetric", "", "ROWS COLUMNS ENTRIES"),
        ("pattern symmetric", LOWER, "line 4.*'ROW COLUMN'"),
        ("complex hermitian", LOWER, "not a complex"),
        ("real skew-symmetric", LOWER, "skew-symmetric one"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, kind, body, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, f"coordinate {kind}", body)


@pytest.mark.parametrize("name", ["karate", "chesapeake"])
def test_public_files_read_as_in_scipy(public_inputs, name):
    file = public_inputs / f"graphs/{name}.mtx"
    assert (read_matrix(file) != scipy.io.mmread(file, spmatrix=False)).nnz == 0
