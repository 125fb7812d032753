import pytest

from exprlake.errors import InputError
from exprlake.formats.gene_sets import read_signatures

SIGNED = {"FOXM1": 1.0, "HLA-A": 1.0, "ESR1": -1.0}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("sig.gmt", "sig_UP\tna\tFOXM1\tHLA-A\nsig_DN\tna\tESR1\n"),
        ("sig.gmt", "sig_down\t\tESR1\r\nsig_up\t\tFOXM1\tHLA-A\r\n"),
        ("sig.txt", "sig\tna\tFOXM1\tHLA-A\t-ESR1\n"),
        ("sig.txt", "FOXM1\nHLA-A\n-ESR1\n"),
        ("sig.txt", "Gene\nFOXM1\nHLA-A\n-ESR1\n"),
        ("sig.rnk", "# ranked\nFOXM1\t1\nHLA-A\t1.0\nESR1\t-1\n"),
        ("sig.tsv", "gene\tweight\nFOXM1\t1\nHLA-A\t+1\nESR1\t\N{MINUS SIGN}1\n"),
        (
            "sig.csv",
            '\ufeff"p","Gene Symbol","Direction"\r\n0.1,"FOXM1","Up"\r\n0.2,"HLA-A","up"\r\n0,"ESR1","Down"\r\n',
        ),
        ("sig.csv", "Table S2;\ngene;coef\nFOXM1;1,0\nHLA-A;1,0\nESR1;-1,0\n"),
        ("sig.tsv", "logFC\tP.Value\nFOXM1\t1\t0.1\nHLA-A\t1\t0.1\nESR1\t-1\t0.1\n"),
        ("sig.csv", ",logFC,P.Value\nFOXM1,1,0.1\nHLA-A,1,0.1\nESR1,-1,0.1\n"),
        ("many.tsv", "signature\tgene\tweight\nsig\tFOXM1\t1\nsig\tHLA-A\t1\nsig\tESR1\t-1\n"),
    ],
)
def test_one_signature_as_people_save_it(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_signatures(str(tmp_path / name)) == {"sig": SIGNED}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gene\tweight\nA\t1\nB\thigh\n", "line 3 gives B the weight 'high'"),
        ("gene\tweight\nA\t1\nB\tinf\n", "line 3 gives B the weight 'inf'"),
        ("gene\tweight\nA\t1\nA\t-1\n", "line 3 gives A a second weight"),
        ("gene\tp_value\nA\t0.1\n", "line 1 has no column of weights among gene, p_value"),
        ("gene\tweight\n", "holds no genes"),
    ],
)
def test_a_faulty_table_is_named_with_its_line(tmp_path, text, cause):
    (tmp_path / "sig.tsv").write_text(text)
    with pytest.raises(InputError, match=f"sig.tsv: {cause}"):
        read_signatures(str(tmp_path / "sig.tsv"))
