import numpy as np
import pytest

import exprlake as xl
from exprlake.formats.gene_sets import read_gene_sets, write_gmt
from exprlake.stats.enrichment import GeneSets
from tests.shared_data import real_lake, shared

CELL_CYCLE = {"TOP2A", "CDC20", "UBE2C", "CCNB1", "CDK1", "BUB1", "AURKA", "BIRC5", "TPX2", "CENPF"}


def files(*names):
    return [shared(f"genesets/{name}") for name in ("hallmark.v7.0.gmt", "reactome.gmt.gz", *names)]


def random_sets(sizes, seed):
    """Drawn from the genes that Reactome names, which are better measured than most."""
    pool, generator = (
        np.unique(np.concatenate([*read_gene_sets(str(files()[1])).values()])),
        np.random.default_rng(seed),
    )
    return {f"RANDOM {i}": generator.choice(pool, size, replace=False) for i, size in enumerate(sizes)}


def best_jaccard(wanted, offered, rank=1):
    universe = sorted({gene for sets in (wanted, offered) for genes in sets.values() for gene in genes})
    wanted, offered = GeneSets.over(wanted, universe), GeneSets.over(offered, universe)
    both = (wanted.members @ offered.members.T).toarray()
    return np.sort(both / (wanted.sizes[:, None] + offered.sizes - both))[:, -rank]


@pytest.fixture(scope="module")
def result():
    return xl.modulemap(real_lake(), name="three collections", gene_sets=files("go_bp.gmt.gz"))


@pytest.fixture(scope="module")
def modules(result):
    return result.frame("genes").groupby("module").gene.agg(set)


def test_a_cell_cycle_module_is_induced_in_the_tumours_of_most_tissues(result, modules):
    module = modules[modules.map(CELL_CYCLE.issubset)].map(len).idxmin()
    studies = real_lake().frame("samples").groupby("study").agg({"tissue": "first", "disease": set})
    tissue = studies.tissue[studies.disease.map({"cancer", "normal"}.issubset)]
    ties = result.frame("conditions").query(f"module == {module} and not general")
    ties = ties[ties.category.isin(tissue.index)]

    def tissues(annotation, direction):
        return set(tissue[ties.category[(ties.annotation == annotation) & (ties.direction == direction)]])

    assert len(tissues("disease=cancer", "induced")) > tissue.nunique() / 2
    assert len(tissues("disease=normal", "repressed")) >= 0.75 * tissue.nunique()
    assert not tissues("disease=cancer", "repressed") | tissues("disease=normal", "induced")


def test_the_cell_cycle_is_reported_as_higher_in_tumours_and_names_are_distinct(result, modules):
    table = result.frame("modules").set_index("module")
    row = table.loc[modules[modules.map(CELL_CYCLE.issubset)].map(len).idxmin()]
    assert row.higher_in_tumours > 0.75 * row.comparisons
    assert row.lower_in_tumours == 0
    assert "is higher in tumours than in normals" in result.summary[0]
    assert table["name"].is_unique
    assert not result.frame("conditions").annotation.str.match("title|description|source_name").any()


def test_modules_resemble_the_published_ones_more_than_random_sets_do(modules):
    published = read_gene_sets(str(shared("genesets/segal2004_modules.gmt.gz")))
    ours, chance = (best_jaccard(published, sets) for sets in (modules.to_dict(), random_sets(modules.map(len), 0)))
    assert np.median(ours) > 3 * np.median(chance)
    assert np.sum(ours >= 0.25) > 0.1 * len(published)
    assert chance.max() < 0.25


def test_modules_overlap_no_more_than_the_published_ones(modules):
    published = read_gene_sets(str(shared("genesets/segal2004_modules.gmt.gz")))
    ours, theirs = (np.median(best_jaccard(sets, sets, rank=2)) for sets in (modules.to_dict(), published))
    assert ours < theirs + 0.05


def test_random_sets_are_validated_no_more_often_than_the_level(result, tmp_path):
    """Real sets go with them, as random sets alone would leave nearly nothing significant to validate."""
    write_gmt(str(tmp_path / "random.gmt"), random_sets(result.frame("sets").genes.sample(2000, random_state=0), 1))
    mixed = xl.modulemap(real_lake(), name="random sets", gene_sets=[*files(), tmp_path / "random.gmt"])
    sets, sources = mixed.frame("sets"), mixed.frame("sources")
    sets = sets[sets.gene_set.str.startswith("RANDOM ")]
    assert np.sum(sets.induced + sets.repressed > 0) > 400
    assert sources.gene_set.isin(sets.gene_set).groupby(sources.module).all().sum() <= 0.01 * len(sets)
