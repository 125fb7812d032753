import pytest

from exprlake.errors import InputError
from exprlake.formats.networks import read_network
from tests.builders import write
from tests.shared_data import shared


@pytest.mark.parametrize(
    ("name", "rows", "first", "signs"),
    [
        ("dorothea_abc", 13_223, ["AHR", "CYP1A1", 1, 1], {-1, 1}),
        ("omnipath_signed", 19_807, ["CALM3", "TRPC1", 1, -1], {-1, 1}),
        ("trrust", 9_396, ["AATF", "BAX", 1, -1], {-1, 0, 1}),
        ("string_v12_800", 2 * 156_186, ["A1BG", "AHSG", 1, 0], {0}),
    ],
)
def test_real_networks(name, rows, first, signs):
    edges = read_network(str(shared(f"networks/{name}.tsv.gz")))
    assert (len(edges), edges.iloc[0].tolist(), set(edges.sign)) == (rows, first, signs)


def test_undirected_edges_go_both_ways_with_their_lengths(tmp_path):
    edges = read_network(str(write(tmp_path / "n.csv", "Gene A,Gene B,Distance\nAR,NA,0.5\n")))
    assert edges.to_numpy().tolist() == [["AR", "NA", 0.5, 0], ["NA", "AR", 0.5, 0]]


def test_numbers_as_a_spreadsheet_spells_them(tmp_path):
    text = "Edges;;Weights;\nTF;Target;mor;length\nAR;KLK3;1,0;0,75\nAR;PIP;\u22121;2\nAR;MYC;-0,5;1,5\nAR;TP53;?;1\n"
    edges = read_network(str(write(tmp_path / "n.csv", text)))
    assert (edges.length.tolist(), edges.sign.tolist()) == ([0.75, 2, 1.5, 1], [1, -1, -1, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("source\ttarget\n", "holds no edges"),
        ("AR\tKLK3\nAR\tPIP\n", "must name columns 'source' and 'target'.*it has AR, KLK3"),
        ("source\ttarget\nAR\tKLK3\nAR\n", "line 3 lacks one end"),
        ("source\ttarget\tlength\nAR\tKLK3\t-1\n", "line 2: the length '-1' is not a positive number"),
        ("source\ttarget\tcost\nAR\tKLK3\thigh\n", "line 2: the cost 'high'"),
        ("source\ttarget\tsign\nAR\tKLK3\t(1)\n", r"line 2: the sign '\(1\)' is not a number"),
    ],
)
def test_faults_name_the_file_and_the_place(tmp_path, text, message):
    with pytest.raises(InputError, match=f"n.tsv: .*{message}"):
        read_network(str(write(tmp_path / "n.tsv", text)))
