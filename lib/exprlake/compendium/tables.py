"""The compendium's tables."""

from exprlake.lake.schema import Column, Table

INGESTED = "ingested"
BLOCK = 1024

MATRIX = Column("matrix", "string", f"`{INGESTED}`, or the name of a derived matrix.")
STUDY = Column("study", "string", "The study.")
SAMPLE = Column("sample", "string", "The sample's name within its study.")
GENE = Column("gene", "string", "The gene's symbol.")

_BLOCKS = (
    MATRIX,
    STUDY,
    SAMPLE,
    Column("block", "int", f"The row holds positions `{BLOCK} * block` onwards of the study's feature list."),
    Column("values", "array<float>", "On the log2 scale; NaN is missing."),
)
EXPRESSION = Table("expression", "Values of every feature, by the study's `feature_list`.", _BLOCKS, ("matrix",))
GENE_EXPRESSION = Table(
    "gene_expression",
    "Values of one feature per gene, by the study's `gene_list`. A study whose two lists are the same has "
    "no rows here.",
    _BLOCKS,
    ("matrix",),
)
FEATURES = Table(
    "features",
    "Each distinct list of features or of genes, sorted.",
    (
        Column("feature_list", "string", "The list's hash."),
        Column("position", "int", "The feature's position in the list, from 0."),
        Column("feature", "string", "As in the file. A repeated name gets `#2`, `#3` and so on."),
    ),
)
GENE_MAPS = Table(
    "gene_maps",
    "The gene of each feature of a list.",
    (
        Column("gene_map", "string", "The map's hash."),
        Column("position", "int", "The feature's position in its list."),
        Column("stated", "string", "What the probe table, or the row's name, gave."),
        Column("gene", "string", "After resolving aliases. Several genes are joined by ` /// `; null is none."),
    ),
)
STUDIES = Table(
    "studies",
    "One row per study of each matrix.",
    (
        MATRIX,
        STUDY,
        Column("platform", "string", "As stated by the file or the study sheet."),
        Column("scale", "string", "The scale the values came on."),
        Column("scale_origin", "string", "`given`, `file` or `inferred`; for raw arrays, their normalisation."),
        Column("samples", "array<string>", "The samples' names, in the stored order."),
        Column("features", "int", "The number of features."),
        Column("genes", "int", "The number of genes."),
        Column("missing", "long", "The number of values that are missing."),
        Column("has_probes", "boolean", "False where the rows are named by gene symbol."),
        Column("feature_list", "string", "Its list in `features`."),
        Column("gene_list", "string", "Its list of genes in `features`."),
        Column("gene_map", "string", "Its map in `gene_maps`."),
        Column("source", "string", "The file it came from."),
        Column("source_fingerprint", "string", "A hash of that file."),
        Column("source_stamp", "string", "A hash of that file's size and times, by which it is known unread."),
        Column("mapping_fingerprint", "string", "A hash of the probe tables it was matched against."),
        Column("values_fingerprint", "string", "A hash of its sample names, features and values."),
        Column("labels_fingerprint", "string", "A hash of its annotations."),
        Column("population", "string", "For a derived matrix, the list in `populations` that shaped these values."),
        Column("unit", "string", "What the source's values were, such as `estimated counts` or `TPM`, where known."),
        Column("organism", "string", "The species' Latin name, where known."),
    ),
)
POPULATIONS = Table(
    "populations",
    "Each distinct list of studies that were harmonised together.",
    (Column("population", "string", "The list's hash."), STUDY),
)
ANNOTATIONS = Table(
    "annotations",
    "Every label as it was given.",
    (
        STUDY,
        SAMPLE,
        Column("key", "string", "The heading."),
        Column("value", "string", "Null where a sheet left the cell empty."),
        Column("origin", "string", "`override`, `sheet`, `quality`, `ontology`, or `file` for a file's own words."),
    ),
)
SAMPLES = Table(
    "samples",
    "One row per sample, with a typed column for each annotation. This is what `--where` filters.",
    (STUDY, SAMPLE, Column("platform", "string", "The study's platform, unless a sheet gives one.")),
)
LABEL_COUNTS = Table(
    "_label_counts",
    "How often each label occurs in a range of studies, from which the columns of `samples` are chosen and typed.",
    (
        Column("column", "string", "The label's name in `samples`."),
        Column("value", "string", "A value that samples have, or null in the row about the whole column."),
        Column("count", "long", "The samples with the value, or those whose own file gives the column."),
        Column("stated", "boolean", "Whether anything but a file's own words gives it."),
    ),
)
GENES = Table(
    "genes",
    "Official symbols and their other names.",
    (
        Column("symbol", "string", "The official symbol."),
        Column("entrez", "string", "NCBI's id."),
        Column("aliases", "array<string>", "Other symbols."),
        Column("ensembl", "array<string>", "Ensembl's ids."),
    ),
)
SUMMARIES = Table(
    "summaries",
    "The cache of what jobs have computed from single studies, with one row for each array of a summary.",
    (
        Column("kind", "string", "What the summary is, such as a study's effects."),
        STUDY,
        Column("source", "string", "A hash of the study's values and gene map."),
        Column("fingerprint", "string", "A hash of everything that went into the summary."),
        Column("field", "string", "The array's name within the summary."),
        Column("dtype", "string", "The array's NumPy type."),
        Column("shape", "array<long>", "The array's shape."),
        Column("data", "binary", "The array's bytes, in row-major order."),
    ),
)
TABLES = (
    SAMPLES,
    STUDIES,
    POPULATIONS,
    ANNOTATIONS,
    EXPRESSION,
    GENE_EXPRESSION,
    FEATURES,
    GENE_MAPS,
    GENES,
    SUMMARIES,
)
