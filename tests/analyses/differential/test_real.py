"""The default test finds the textbook genes in the real studies."""

import pytest

import exprlake as xl
from tests.builders import fill
from tests.oracles import voom_real
from tests.shared_data import real_lake, shared


@pytest.mark.parametrize(
    ("where", "calls", "up", "down", "gene_set"),
    [
        (None, 250, "TOP2A MKI67 CDC20 CDK1 UBE2C SPP1", "CXCL12", "G2M_CHECKPOINT"),
        ("tissue = 'lung'", 150, "SPP1 TOP2A", "AGER CAV1", "E2F_TARGETS"),
        ("tissue = 'kidney'", 250, "CA9 VEGFA EGLN3 ANGPTL4", "", "HYPOXIA"),
        ("tissue = 'liver'", 150, "GPC3 TOP2A", "CYP2E1", "G2M_CHECKPOINT"),
    ],
)
def test_cancer_genes(where, calls, up, down, gene_set):
    result = xl.differential(real_lake(), where=where, gene_sets=shared("genesets/hallmark.v7.0.gmt"), name="cancer")
    genes, sets = result.frame("genes").set_index("gene"), result.frame("gene_sets").set_index("gene_set")
    assert len(genes) >= calls
    assert (genes.estimate[up.split()] > 0).all()
    assert (genes.estimate[down.split()] < 0).all()
    assert sets.direction[f"HALLMARK_{gene_set}"] == "up"
    assert sets.q_value[f"HALLMARK_{gene_set}"] < 0.05
    assert not result.frame("agreement").opposed.any()
    assert result.facts["centred"] == ([] if where else ["GSE24550"])


def test_the_oestrogen_receptor_leads_its_own_contrast():
    result = xl.differential(real_lake(), where="tissue = 'breast'", contrast="er", case="1", control="0", name="er")
    assert {"ESR1", "GATA3"} <= set(result.frame("genes").gene[:10])
    assert "er = 1 against er = 0" in result.summary[0]


def test_probesets_are_pooled_where_the_studies_share_them():
    result = xl.differential(real_lake(), where="study in ('GSE3268', 'GSE9750', 'GSE4183', 'GSE38666')", name="u133")
    top2a = result.frame("effects").set_index("feature").loc["201292_at"]
    assert result.facts["level"] == "probe"
    assert (top2a.gene, top2a.estimate > 1, top2a.p_value < 0.01) == ("TOP2A", True, True)


@pytest.mark.parametrize("case", voom_real.CASES)
def test_the_top_genes_of_real_counts_are_vooms(lake, case):
    fill(lake, *voom_real.experiment(case), "counts")
    effects = xl.differential(lake).frame("effects")
    assert len(set(effects.nsmallest(100, "p_value").feature) & voom_real.top_genes(case)) >= 90
