"""What ``modulemap`` writes."""

from exprlake.analyses.job import result_table
from exprlake.analyses.shared_columns import GENE_SET
from exprlake.compendium.tables import GENE, SAMPLE, STUDY
from exprlake.lake.schema import Column

MODULE = Column("module", "int", "The module's number, from 1 for the one that moves in most discovery arrays.")
DIRECTION = Column("direction", "string", "The way the module moves: `induced` or `repressed`.")
P_VALUE = Column("p_value", "double", "The upper tail of the hypergeometric distribution.")
Q_VALUE = Column(
    "q_value", "double", "The false discovery rate by Benjamini-Hochberg, over all modules and directions."
)
ACTIVITY = (
    Column("induced", "int", "The number of arrays in which it is significantly induced."),
    Column("repressed", "int", "The number of arrays in which it is significantly repressed."),
)

MODULES = result_table(
    "modulemap_modules",
    "The validated modules.",
    MODULE,
    Column("name", "string", "The set that it most resembles, with a second set or its best genes if needed."),
    Column("genes", "int", "The number of its genes."),
    Column("sets", "int", "The number of sets that it came from."),
    Column("candidates", "int", "The number of genes in those sets."),
    Column("correlation", "double", "The correlation at which those sets merged; null for a set that stands alone."),
    Column("left_out_genes", "int", "Candidates with p under 0.01 when left out of the choice of arrays."),
    Column("binomial_p", "double", "The binomial tail of that number."),
    Column("validation_p", "double", "That tail, calibrated against random sets."),
    *ACTIVITY,
    Column("conditions", "int", "The number of its rows in `modulemap_conditions`."),
    Column("comparisons", "int", "The number of comparisons of tumours with normals, one for each study and tissue."),
    Column("higher_in_tumours", "int", "The number of them in which it is significantly higher in tumours."),
    Column("lower_in_tumours", "int", "The number of them in which it is significantly lower in tumours."),
    Column("tumour_difference", "double", "The median over all of them of tumours less normals, in log2 units."),
)
GENES = result_table(
    "modulemap_genes",
    "Each module's genes, best first.",
    MODULE,
    GENE,
    Column("score", "double", "How far it moves with its cluster: a z-score, or the paper's sum of `-log p`."),
    Column("p_value", "double", "The chance of so high a score."),
    Column("q_value", "double", "The false discovery rate by Benjamini-Hochberg, over the cluster's genes."),
)
SOURCES = result_table(
    "modulemap_sources",
    "The sets that each module came from, the most alike first.",
    MODULE,
    GENE_SET,
    Column("set_size", "int", "The number of its genes that were measured."),
    Column("overlap", "int", "The number of them that are in the module."),
    Column("genes", "array<string>", "The genes that are in both."),
)
CONDITIONS = result_table(
    "modulemap_conditions",
    "The annotations that are over-represented among the arrays where a module is induced, or repressed.",
    MODULE,
    Column("category", "string", "The group of arrays, by default a study."),
    Column("annotation", "string", "A column and its value, such as `disease=cancer`."),
    DIRECTION,
    Column("general", "boolean", "Whether it was tested against all arrays, and not only its category's."),
    Column("arrays", "int", "The number of arrays with the annotation."),
    Column("hits", "int", "The number of those in which the module moves."),
    Column("share", "double", "The share of the annotation's arrays in which the module moves."),
    Column("background", "int", "The number of arrays in the test."),
    Column("active", "int", "The number of those in which the module moves."),
    P_VALUE,
    Q_VALUE,
)
TUMOURS = result_table(
    "modulemap_tumours",
    "Each module in tumours against normals, within each study and tissue that has three of each.",
    MODULE,
    STUDY,
    Column("tissue", "string", "The tissue of both sides; null if it is not labelled."),
    Column("tumours", "int", "The number of arrays whose `disease` is `cancer`."),
    Column("normals", "int", "The number whose `disease` is `normal`."),
    Column("difference", "double", "Tumours less normals in log2 units, for its mean gene less the array's."),
    Column("std_error", "double", "The standard error of that difference."),
    Column("p_value", "double", "The two-sided p-value of Welch's t-test."),
    Column("q_value", "double", "The false discovery rate by Benjamini-Hochberg, over all modules and comparisons."),
    Column("significant", "boolean", "Whether that rate is within the setting `fdr`."),
)
ARRAYS = result_table(
    "modulemap_arrays",
    "The arrays in which each module is significantly induced or repressed.",
    MODULE,
    STUDY,
    SAMPLE,
    DIRECTION,
    Column("hits", "int", "The module's genes that move that way."),
    Column("size", "int", "The module's genes that the array measured."),
    P_VALUE,
    Q_VALUE,
)
SETS = result_table(
    "modulemap_sets",
    "The sets that were tested, and how often they move in the discovery arrays.",
    GENE_SET,
    Column("source", "string", "`file`, `ontology`, `study cluster` or `tissue panel`."),
    Column("made_from", "string", "The study whose values gave the set, and on which it is not scored."),
    Column("genes", "int", "The number of its genes that were measured."),
    *ACTIVITY,
)
SAMPLES = result_table(
    "modulemap_samples",
    "The arrays that were scored.",
    STUDY,
    SAMPLE,
    Column("category", "string", "Its group, by default its study."),
    Column("annotations", "array<string>", "The annotations that it has."),
    Column("call", "int", "Its bit in `modulemap_calls`, from 0; null if it is not a discovery array."),
    Column("measured", "int", "Genes that it measured."),
    Column("induced", "int", "Genes that are induced in it."),
    Column("repressed", "int", "Genes that are repressed in it."),
)
CALLS = result_table(
    "modulemap_calls",
    "Where each gene is induced, repressed and measured, in the discovery arrays. Figures read it.",
    GENE,
    Column("first_array", "int", "The `call` of the row's first array."),
    Column("arrays", "int", "The number of arrays in the row."),
    Column("bits", "array<long>", "Three equal parts (induced, repressed, measured), a bit per array, lowest first."),
)
OF_DISCOVERY = (SOURCES, SETS, CALLS)
TABLES = (MODULES, GENES, SOURCES, TUMOURS, CONDITIONS, ARRAYS, SETS, SAMPLES, CALLS)
