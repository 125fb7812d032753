"""What ``annotate`` writes, beside the labels themselves."""

from exprlake.compendium.tables import SAMPLE, STUDY
from exprlake.lake.schema import Column, Table

SOURCES = Table(
    "label_sources",
    "Where each automatic label came from.",
    (
        STUDY,
        SAMPLE,
        Column(
            "label", "string", "The label that was set: `tissue`, `disease`, `diagnosis`, `cell_line` or `material`."
        ),
        Column("value", "string", "The value that the label was given."),
        Column("term", "string", "The ontology's term, if one was used."),
        Column("method", "string", "How the text was matched: by `accession`, `whole value`, `words` or `rule`."),
        Column("key", "string", "The description that was read."),
        Column("text", "string", "The text of that description."),
    ),
)
REVIEW = Table(
    "label_review",
    "Samples whose labels a person should check. An override settles one.",
    (
        STUDY,
        SAMPLE,
        Column("label", "string", "The label in doubt."),
        Column("reason", "string", "Why the label is in doubt."),
        Column("text", "string", "The words that raised the doubt."),
    ),
)
TABLES = (SOURCES, REVIEW)
