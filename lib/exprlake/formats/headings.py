"""What a column's heading says about it."""

import re
from collections.abc import Sequence

SYMBOL_HEADINGS = (
    *("symbol", "genesymbol", "genesymbols", "hugosymbol", "hgncsymbol", "officialsymbol", "prgenesymbol"),
    *("externalgenename", "featurename", "ilmngene", "geneassignment", "gene", "genename", "identifier"),
)
ENTREZ_HEADINGS = ("entrez", "entrezid", "entrezgene", "entrezgeneid", "ncbigeneid", "geneid")
ENSEMBL_HEADINGS = ("ensembl", "ensemblid", "ensemblgeneid")
_REFSEQ_HEADINGS = ("refseq", "refseqid", "refseqtranscriptid", "gbacc")
GENE_HEADINGS = (*SYMBOL_HEADINGS, *ENTREZ_HEADINGS, *ENSEMBL_HEADINGS, *_REFSEQ_HEADINGS)
"""Best first: symbols, and then ids that a gene table can resolve."""
PROBE_HEADINGS = ("probe", "probeid", "probesetid", "probeset", "id", "idref", "affyid", "ilmnid", "probename")
SAMPLE_HEADINGS = (
    *("sample", "sampleid", "samplename", "samples", "sampleidentifier", "geoaccession", "gsm", "array", "arrayname"),
    *("filename", "file", "celfile", "barcode", "samplebarcode", "run"),
)
PATIENT_HEADINGS = ("patientid", "patient", "bcrpatientbarcode")
_FEATURE_HEADINGS = {
    *GENE_HEADINGS,
    *PROBE_HEADINGS,
    *("name", "genes", "feature", "featureid", "accession", "yorf", "orf", "uid", "uniqid", "trackingid", "targetid"),
    *("transcript", "transcriptid", "mirna", "mirnaid", "protein", "hybridizationref", "compositeelementref"),
}
_ANNOTATION = re.compile(
    r"desc(ription)?|(gene|transcript|exon|effective|feature|coding)?(len|length|size|width)(bp|kb)?|g(weight|order|id)"
    r"|chr(om|omosome)?(name)?|seqnames|(gene|tx|chrom)?(start|end|stop)(pos|position|bp)?|strand|pos(ition)?|locus"
    r"|gc(content|percent)|tax(on)?id|(entrez|ncbi|hgnc|locuslink|unigene|arrayaddress|transcriptcluster)(gene)?(id)?"
    r"|(n|no|nb|nbr|num|number)?(of)?(exons|transcripts|isoforms|probes)|(exon|transcript|isoform|probe)(count|number)"
    r"|(eff|cds|tx|median|merged|exonic|union)(exon|gene|transcript)?(len|length)|gc|(percentage|pct)?genegc(content)?"
    r"|index|row(number|id)?|total|sum|mean|median|average|sd|stdev|variance"
)
_STATISTIC = re.compile(
    r"(^|_)(p_?val(ue)?s?|q_?val(ue)?|p_?adj|fdr|log_?2?_?fc|log2_?fold_?change|fold_?change|lfcse|basemean|aveexpr"
    r"|logcpm|detection|abs_call|std_?err(or)?|stdev|n_?beads|narrays)(_\d+)?($|_)"
)
_BESIDE_STATISTICS = ("t", "b", "f", "stat", "lr")


def column_name(heading: str) -> str:
    """``Time (months)`` becomes ``time_months``: a name that SQL, formulas and Delta all accept."""
    name = re.sub(r"\W+", "_", heading.lower()).strip("_")
    return f"_{name}" if name[:1].isdigit() else name


def folded(heading: str) -> str:
    """A heading in lower case and without punctuation, as it is compared."""
    return re.sub(r"[\W_]+", "", heading.lower())


def find_heading(headings: Sequence[str], wanted: Sequence[str]) -> int | None:
    """The place of the first of ``wanted`` that is there, whatever its case and punctuation."""
    names = [folded(heading) for heading in headings]
    return next((names.index(name) for name in wanted if name in names), None)


def names_rows(heading: str) -> bool:
    """Whether this is a usual heading for the names of a matrix's rows."""
    return folded(heading) in _FEATURE_HEADINGS or folded(heading) in (*SAMPLE_HEADINGS, *PATIENT_HEADINGS)


def alike(headings: Sequence[str]) -> bool:
    """Whether they differ only in their numbers, as the names of samples do."""
    return len({re.sub(r"\d+", "", heading) for heading in headings}) == 1


def is_statistic(heading: str) -> bool:
    """A test, a call or an error that accompanies the values."""
    return bool(_STATISTIC.search(column_name(heading)))


def not_samples(headings: Sequence[str], ignored: Sequence[str] = ()) -> set[int]:
    """The columns that hold no expression, though they may hold numbers."""
    names = [folded(heading) for heading in headings]
    tested = any(name in ("logfc", "log2foldchange") for name in names)
    skipped = {folded(name) for name in ignored}
    return {
        i
        for i, name in enumerate(names)
        if name in _FEATURE_HEADINGS
        or name in skipped
        or _ANNOTATION.fullmatch(name)
        or is_statistic(headings[i])
        or (tested and name in _BESIDE_STATISTICS and is_statistic(headings[i - 1]))
    }
