"""The tables about raw arrays."""

from exprlake.compendium.tables import SAMPLE, STUDY
from exprlake.lake.schema import Column, Table

QUALITY = Table(
    "quality",
    "One row per CEL file offered to a study, with its measures. One that does not apply is null.",
    (
        STUDY,
        SAMPLE,
        Column("status", "string", "This is `stored`, or else why it is not: `duplicate`, `other chip` or `unusable`."),
        Column("excluded", "boolean", "Whether analyses leave it out, unless a sample sheet says otherwise."),
        Column("reason", "string", "Why the array is excluded or was not stored."),
        Column("flags", "array<string>", "The measures that are outside their limits."),
        Column("background", "double", "The mean, over 16 zones, of the dimmest 2% of probes."),
        Column("scale_factor", "double", "The factor that brings the trimmed mean of MAS5 signals to 100."),
        Column("percent_present", "double", "The per cent of probe sets with a detection p-value under 0.04."),
        Column("degradation_slope", "double", "The rise of intensity from 5' to 3'."),
        Column(
            "rle_median", "double", "The median relative log expression within the study, under joint normalisation."
        ),
        Column("rle_iqr", "double", "The interquartile range of relative log expression."),
        Column(
            "nuse_median", "double", "The median normalised unscaled standard error (NUSE), under joint normalisation."
        ),
        Column("nuse_iqr", "double", "The interquartile range of NUSE."),
        Column(
            "gnuse_median",
            "double",
            "The median standard error relative to the training arrays' (GNUSE), under frozen RMA.",
        ),
        Column("gnuse_iqr", "double", "The interquartile range of GNUSE."),
        Column("gnuse_95", "double", "The 95th percentile of GNUSE."),
        Column("gnuse_99", "double", "The 99th percentile of GNUSE."),
        Column("chip", "string", "The chip type that the file's header states."),
        Column("scan_date", "string", "The day on which the array was scanned, as YYYY-MM-DD."),
        Column("normalization", "string", "The method that gave its values: `rma`, `frozen` or `gcrma`."),
        Column("file", "string", "The path from which the array was read."),
    ),
)
ARRAY_FILES = Table(
    "array_files",
    "The identity of each row of `quality`, by which it is known again.",
    (
        STUDY,
        SAMPLE,
        Column("path", "string", "The file, or its archive."),
        Column("member", "string", "Its name in the archive."),
        Column("offset", "long", "Where it starts in the archive."),
        Column("size", "long", "The file's length in the archive, in bytes."),
        Column("file_fingerprint", "string", "A hash of its bytes."),
        Column("content_hash", "string", "A hash of its bytes once decompressed."),
        Column("intensity_hash", "string", "A hash of its intensities, rounded to one decimal."),
        Column("sketch", "array<float>", "The intensities of 32 evenly spaced cells."),
        Column("rows", "int", "How many rows of cells the chip has."),
        Column("columns", "int", "How many columns of cells the chip has."),
        Column("original_study", "string", "For a duplicate, the study of the copy that is used."),
        Column("original_sample", "string", "For a duplicate, the name of the copy that is used."),
        Column(
            "duplicate_level", "int", "This is 1 for a copy of the same bytes, and 2 for one of the same intensities."
        ),
        Column("fault", "string", "What is wrong with the file or the array, apart from being a duplicate."),
        Column("layout", "string", "A hash of the probe sets with which it was summarised."),
        Column("reference", "string", "Its `vectors` in `frozen_vectors`, or for GCRMA a hash of the sequences."),
    ),
)
FROZEN_VECTORS = Table(
    "frozen_vectors",
    "One row per training of frozen RMA. Probe sets are in order of size and then name.",
    (
        Column("vectors", "string", "A hash of what they were trained on."),
        Column("layout", "string", "A hash of the probe sets, which arrays must share to use them."),
        Column("chips", "array<string>", "The chip types of the training arrays."),
        Column("batches", "int", "How many batches were trained on."),
        Column("samples", "array<string>", "The training arrays, batch after batch."),
        Column("probe_sets", "array<string>", "The names of the probe sets."),
        Column("target", "array<double>", "The quantiles to which arrays are normalised."),
        Column("effect", "array<double>", "Each probe's effect."),
        Column("within", "array<double>", "Each probe's residual variance within batches."),
        Column("between", "array<double>", "Each probe's residual variance between batches."),
        Column("scale", "array<double>", "Each set's residual deviation."),
        Column("median_error", "array<double>", "Each set's median standard error in training."),
        Column("mean", "array<double>", "Each set's mean in training, by which a gene's set is chosen."),
    ),
)
TABLES = (QUALITY, ARRAY_FILES, FROZEN_VECTORS)
