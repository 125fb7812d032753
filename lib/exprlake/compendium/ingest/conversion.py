"""From a matrix as its file has it to the values that are stored: checks, scale, unit and normalisation."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.compendium.counts import normalise_counts
from exprlake.compendium.ingest import sample_checks
from exprlake.compendium.ingest.identifiers import kind_of
from exprlake.compendium.scale import ScaleVerdict, read_scale, stated_scale, to_log2, to_unit
from exprlake.formats.matrix import UNITS, Matrix
from exprlake.formats.units import Wording, read_wording, unit_in


class Conversion(NamedTuple):
    """What a study's record keeps of how its values were converted."""

    scale: str
    origin: str
    """Where the scale came from: ``given``, ``file`` or ``inferred``."""
    unit: str
    libraries: pd.DataFrame | None
    """For counts, what ``normalise_counts`` returns."""


def convert(matrix: Matrix, given_scale: str | None, file_name: str) -> Conversion:
    """Check a matrix's samples and put its values on the stored scale, in place. Its notes say what was done."""
    if matrix.log_base != 2 and not given_scale:
        matrix.values_sg *= np.float32(np.log2(matrix.log_base))
        matrix.notes.append(f"Its logarithms were converted from base {matrix.log_base:.3g}.")
    if sample_checks.keep_one_quantity(matrix):
        file_name = ""  # it may name the other quantities
    sample_checks.clear_missing_codes(matrix)
    failed = sample_checks.check_columns(matrix)

    verdict, origin = _scale_of(matrix, given_scale, _wording(matrix, file_name))
    matrix.notes += to_unit(matrix.values_sg, verdict)
    are_counts = verdict.scale == "counts"
    if are_counts or verdict.is_abundance:
        failed |= sample_checks.failed_libraries(matrix, are_counts)
    sample_checks.exclude(matrix, failed)

    if are_counts:
        return Conversion(verdict.scale, origin, str(verdict), normalise_counts(matrix.values_sg, matrix.features))
    to_log2(matrix.values_sg, verdict)
    return Conversion(verdict.scale, origin, str(verdict), None)


def _scale_of(matrix: Matrix, given_scale: str | None, wording: Wording) -> tuple[ScaleVerdict, str]:
    """The values' scale and unit, and whether that was ``given``, stated by the ``file`` or ``inferred``."""
    if given_scale:
        return stated_scale(matrix.values_sg, given_scale, wording), "given"
    if matrix.unit or matrix.scale:
        scale = UNITS[matrix.unit] if matrix.unit else str(matrix.scale)
        return stated_scale(matrix.values_sg, scale, wording), "file"
    return read_scale(matrix.values_sg, wording, matrix.two_colour), "inferred"


def _wording(matrix: Matrix, file_name: str) -> Wording:
    if matrix.unit:
        return Wording(matrix.unit)
    texts = [file_name, matrix.corner, *matrix.wording]
    # A heading such as "S1_FPKM" speaks for the matrix only if the others say the same.
    if len({unit_in(name) for name in matrix.samples[:: 1 + len(matrix.samples) // 10]}) == 1:
        texts += [name for name in matrix.samples[:1] if unit_in(name)]
    wording = read_wording(texts, matrix.program)
    # GEO's tables hold values for arrays only; those of sequencing come in supplementary files.
    is_from_geo_table = bool(matrix.accession and matrix.platform)
    if kind_of(matrix.features) == "probes" or (is_from_geo_table and not wording.unit):
        return Wording(is_array=True, scale=wording.scale)
    return wording
