"""The command line's reader of matrix files."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

from liegroup_ode.cli.matrix_files import read_matrices, read_matrix

A = np.array([[1.5, -2.0, 3.0], [4.0, 0.25, -6.0]])
STACK = np.arange(18.0).reshape(2, 3, 3)
SPARSE_HEADER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(content, name="m.csv"):
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def assert_refused(path, cause, read=read_matrix):
    with pytest.raises(ValueError) as caught:
        read(path)
    message = str(caught.value)
    assert message.startswith(f"{path}: ")
    assert cause in message
    assert "\n" not in message


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3\n4,0.25,-6",
        "1.5, -2, 3;\n4, .25, -6;\n",
        "\ufeff1,5;\u22122;3;\r\n\r\n4;0,25;-6;\r\n;;;\r\n",
        "1,5\t-2\t3\r4\t0,25\t-6\r",
        "1,5 -2 3\n4 0,25 -6\n",
        "   1.5D+00  -2 \t3\n\t4 2.5e-1  -6\n",
        "1.5 \t-2\t3\n4\t0.25 \t-6\n",
        '"1,5","-2","3"\n"4","0,25","-6"\n',
        "# made today\n% by me\n1.5 -2 3 # first\n4 0.25 -6 % second\n",
        "sep=;\nx;y;z\n1,5;-2;3\n4;0,25;-6\n",
        "Results,,\n,,\nx,y,z\nm,s,kg\n1.5,-2,3\n4,0.25,-6\n",
        "Results, second run\n1.5,-2,3\n4,0.25,-6\n",
        "Matrix of run 5\n1.5 -2 3\n4 0.25 -6\n",
        '"x\n(m)",y,z\n1.5,-2,3\n4,0.25,-6\n',
        ",,,\n,x,y,z\n,1.5,-2,3\n,4,0.25,-6\n",
        "row 1,1.5,-2,3\nrow 2,4,0.25,-6\n",
        "day,x,y,z\n2024-01-01,1.5,-2,3\n2024-01-02,4,0.25,-6\n",
        ",2020,2021,2022\na,1.5,-2,3\nb,4,0.25,-6\n",
        ",0,1,2\n0.1,1.5,-2.0,3.0\n0.2,4.0,0.25,-6.0\n",
        "id,x,y,z\n17,1.5,-2,3\n4,4,0.25,-6\n",
        '"V1" "V2" "V3"\n"1" 1.5 -2 3\n"2" 4 0.25 -6\n',
    ],
)
def test_everyday_text_forms(text):
    assert_array_equal(read_matrix(written(text)), A, strict=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7", [[7]]),
        ("0\n0\n1\n", [[0], [0], [1]]),
        ("x\n1.5\n2\n", [[1.5], [2]]),
        ("0,1\n1,0\n", [[0, 1], [1, 0]]),
        ("0,1\n-2.5,-0.1\n", [[0, 1], [-2.5, -0.1]]),
        ("0,1,2\n-1,0,3\n-2,-3,0\n", [[0, 1, 2], [-1, 0, 3], [-2, -3, 0]]),
        ("0.0,1,2\n3,4,5\n", [[0, 1, 2], [3, 4, 5]]),
        ("1+2i,3\n-i,(1-2j)\n", [[1 + 2j, 3], [-1j, 1 - 2j]]),
        ("1.0 + 2.0i   3.0 - 4.5i\n", [[1 + 2j, 3 - 4.5j]]),
        ("1,5+2,5i;3\n", [[1.5 + 2.5j, 3]]),
        ("1.234,5;2.000\n", [[1234.5, 2000]]),
        ('"1,234.5","2,000"\n', [[1234.5, 2000]]),
        ("1\u202f234,5;2\n", [[1234.5, 2]]),
        ("1,2340;2,345\n", [[1.234, 2.345]]),
    ],
)
def test_text_values(text, expected):
    assert_array_equal(read_matrix(written(text)), expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("# nothing\n", "no rows of numbers"),
        ("1,2\n3,4x\n", "line 2: '4x' is not a number"),
        ("x,2\n3,4\n", "line 1: 'x'"),
        ("1.2.3\n4\n", "line 1: '1.2.3'"),
        ("1_0,2\n3,4\n", "line 1: '1_0'"),
        ("(5),2\n3,4\n", "line 1: '(5)'"),
        ("5%,2\n6%,4\n", "line 1: '5%'"),
        ("1;5 %\n2;6 %\n", "line 1: '5 %'"),
        ("NA,NA\n3,4\n", "line 1: 'NA'"),
        ("1,2\n#DIV/0!,4\n5,6\n", "line 2: '#DIV/0!'"),
        ("1,2\n3,nan\n", "line 2: 'nan' is not a finite"),
        (",2,3\n4,5,6\n", "line 1: an empty cell in column 1"),
        ("1,2,\n4,5,6\n", "line 1: an empty cell in column 3"),
        ("1\t\t3\n4\t\t6\n", "line 1: an empty cell in column 2"),
        ("1,2\n,\n3,4\n", "line 2 is a row of empty cells"),
        ("x,y\n3,4\n5\n", "line 3 ('5') has 1 values"),
        ("alpha,1,2\n5,6\n", "line 2 ('5,6') has 2 values"),
        ("New York 1 2\nBoston 3 4\n", "line 2"),
        ("a,1,2\nb,3,4\nTotal,4,6\n", "line 3: 'Total' looks like a summary"),
        ("x,y,z\n1,2,\n3,4,\n", "line 1 names 3 columns"),
        (",x,y\na,,\nb,1,2\n", "line 2: 'a' has only empty cells"),
        ("a,1,2\n% change,3,4\n", "line 2: '% change' may be a row label"),
        ("1;2\n3,4,5\n6,7,8\n", "line 1"),
        ('1,2\n"3,4\n5,6\n', "quote opened on line 2"),
        ("[[1. 2.]\n [3. 4.]]\n", "remove the brackets"),
        ("0,1,2\n3,4,5\n", "write 0.0 if it is data"),
        ("name,2020,2021\na,1,2\nb,3,4\n", "may be a header or data"),
        ("0,1.5,2.5\n1,3.5,4.5\n", "may be row numbers"),
        ("1,234;2,345\n", "decimals or thousands"),
        ("1,5;2.5\n", "use one decimal mark"),
        ("x\n1,5\n2,25\n", "one number or two"),
        ("1,2;\n3,4;\n", "one number or two"),
        (SPARSE_HEADER + "2 2 1\n1 1 5\n", "rename it to end in .mtx"),
        ("1,2".encode("utf-16"), "save it as CSV UTF-8"),
    ],
)
def test_bad_or_ambiguous_text_is_refused_with_its_cause(text, cause):
    assert_refused(written(text), cause)


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("rows", [None, [7, 3, 5], list("abc")])
@pytest.mark.parametrize("columns", [None, ["x", "y"]])
def test_pandas_csv(separator, index, rows, columns):
    pd.DataFrame(A.T, index=rows, columns=columns).to_csv("m.csv", sep=separator, index=index)
    assert_array_equal(read_matrix("m.csv"), A.T)


@seed(1)
@settings(max_examples=100, deadline=None, database=None)
@given(
    matrix=arrays(
        st.sampled_from([np.float64, np.complex128]),
        array_shapes(min_dims=2, max_dims=2, max_side=4),
        elements={"allow_nan": False, "allow_infinity": False},
    ),
    separator=st.sampled_from([",", ";", "\t", " "]),
)
def check_round_trip(matrix, separator):
    np.savetxt("numpy.txt", matrix, delimiter=separator)
    pd.DataFrame(matrix).to_csv("pandas.csv")
    np.save("m.npy", matrix)
    scipy.io.savemat("m.mat", {"A": matrix})
    scipy.io.mmwrite("m.mtx", matrix, symmetry="general")
    for path in ("numpy.txt", "pandas.csv", "m.npy", "m.mat", "m.mtx"):
        assert_array_equal(read_matrix(path), matrix, err_msg=path)


def test_round_trip():
    check_round_trip()


def test_integer_vector_becomes_a_float_column():
    np.save("v.npy", [1, 2])
    assert_array_equal(read_matrix("v.npy"), np.array([[1.0], [2.0]]), strict=True)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((0, 3)), "empty (0 x 3)"),
        (np.array([[1, np.inf]]), "entry (1, 2), counting from 1, is inf"),
        (STACK, "found a 2 x 3 x 3 array"),
        (np.array(["1"]), "expected an array of numbers"),
        (np.array([{}]), "Object arrays"),
    ],
)
def test_unusable_arrays(array, cause):
    np.save("m.npy", array)
    assert_refused("m.npy", cause)


def save(path, **variables):
    if path.endswith(".mat"):
        scipy.io.savemat(path, variables)
    else:
        np.savez(path, **variables)
    return path


@pytest.mark.parametrize("path", ["m.npz", "m.mat"])
def test_variables(path):
    assert_array_equal(read_matrix(save(path, A=A, step=0.1, note="x", info={"a": 1})), A)
    assert_refused(f"{path}:info", "expected an array of numbers")
    save(path, A=A, B=A.T)
    assert_array_equal(read_matrix(f"{path}:B"), A.T)
    assert_refused(path, f"A (2 x 3), B (3 x 2); pick one as in {path}:A")
    assert_refused(f"{path}:C", "no variable 'C'; the file holds A (2 x 3), B (3 x 2)")


@pytest.mark.parametrize("path", ["m.npz", "m.mat"])
def test_square_variables_stack_in_file_order(path):
    save(path, B=STACK[0], A=STACK[1], weights=np.ones(2))
    assert_array_equal(read_matrices(path), STACK)
    assert_array_equal(read_matrices(f"{path}:A"), STACK[1:])
    assert_refused(save(path, A=STACK[0], B=np.eye(2)), "several arrays", read_matrices)
    assert_refused(save(path, A=STACK[0], B=STACK[1] * np.nan), "variable B", read_matrices)


def test_stacking_axis_follows_the_format():
    pages_last = np.moveaxis(STACK, 0, -1)
    assert_array_equal(read_matrices(save("m.npz", A=STACK)), STACK)
    assert_array_equal(read_matrices(save("m.mat", A=pages_last)), STACK)
    assert_refused(save("m.npz", A=pages_last), "moveaxis", read_matrices)
    assert_refused(save("m.mat", A=STACK), "permute", read_matrices)
    assert_refused(written("1 2 3\n4 5 6"), "found 2 x 3", read_matrices)


@pytest.mark.parametrize("path", ["m.mtx", "m.npz", "m.mat"])
def test_sparse_is_made_dense_up_to_the_limit(path):
    write = {
        "m.mtx": scipy.io.mmwrite,
        "m.npz": scipy.sparse.save_npz,
        "m.mat": lambda path, matrix: save(path, A=matrix),
    }[path]
    write(path, scipy.sparse.coo_array(A))
    assert_array_equal(read_matrix(path), A, strict=True)
    write(path, scipy.sparse.eye_array(6000).tocoo())
    assert_refused(path, "6000 x 6000 is past the limit of 25,000,000")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.npy", pickle.dumps(A), "pickles are never loaded"),
        ("m.npz", b"PK\x03\x04 cut short", "cannot be read as a NumPy file"),
        ("m.mat", "1 2\n3 4\n", "save -v7"),
        ("m.mat", "MATLAB 7.3 MAT-file", "with -v7"),
        ("m.mtx", "1 2\n3 4\n", "cannot be read as Matrix Market"),
        ("m.mtx", SPARSE_HEADER + "2 2 1\n1 1 1,5\n", "line 3: '1 1 1,5'"),
        ("m.mtx", SPARSE_HEADER + "2 2 2\n1 1 1\n", "Truncated"),
        ("m.xlsx", b"PK", "save the sheet as CSV"),
    ],
)
def test_damaged_or_foreign_files(name, content, cause):
    assert_refused(written(content, name), cause)


def test_missing_file():
    with pytest.raises(FileNotFoundError, match="absent.mat"):
        read_matrix("absent.mat:A")
