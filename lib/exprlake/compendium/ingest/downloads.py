"""Studies from GEO and recount3, NCBI's gene table and the Gene Ontology, by the layout of their servers."""

import gzip
import html
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

from exprlake.compendium.ingest.requests import Request
from exprlake.compendium.ingest.settings import NCBI_FILES, IngestSettings
from exprlake.compendium.ingest.transfer import Cache, NotFound, open_url
from exprlake.errors import InputError
from exprlake.formats.detect import name_of
from exprlake.formats.gene_sets import write_gmt
from exprlake.formats.geo import SkippedPart, read_header, require_expression
from exprlake.formats.text import MAX_BYTES, MAX_LINE_BYTES, Lines, read_text

_NCBI_PAGES = "https://www.ncbi.nlm.nih.gov"
_GEO_FOLDERS = {"GSE": "series", "GDS": "datasets", "GPL": "platforms"}
_GENE_TABLE = "gene/DATA/GENE_INFO/Mammalia/Homo_sapiens.gene_info.gz"
_HUMAN_BUILD = "GRCh38.p13"
_ONTOLOGY = "ontology/go-basic.obo"
_ANNOTATIONS = ("annotations/gaf/HUMAN-uniprot.gaf.gz", "annotations/goa_human.gaf.gz")
"""Where today's releases have them, and where older ones do."""
_BRANCHES = {"biological_process": "go_bp.gmt", "molecular_function": "go_mf.gmt", "cellular_component": "go_cc.gmt"}
_RECOUNT3_ANNOTATIONS = {"human": "G026", "mouse": "M023"}


class Downloads:
    """Fetches what an ingest names. Whatever fails is noted in ``problems``, and the rest goes on.

    What is in the cache is never asked for again. ``offline``, whatever is not there counts as a problem.
    """

    def __init__(self, settings: IngestSettings, offline: bool = False) -> None:
        self.settings = settings
        self.cache = Cache(settings.cache, offline)
        self.problems: dict[str, str] = {}
        self.notes: list[str] = []
        self._platform_tables: dict[str, str | None] = {}

    def resolve(self, requests: list[Request]) -> list[Request]:
        """Each accession replaced by its files, with their platforms' tables."""
        resolved = []
        for request in requests:
            if not request.is_download:
                resolved.append(request)
                continue
            with self._noting_failure(request.study or request.file):
                if request.file.startswith("GSE"):
                    resolved += self._series(request)
                elif request.file.startswith("GDS"):
                    resolved.append(self._dataset(request))
                else:
                    resolved.append(self._recount3(request))
        return resolved

    def references(self) -> str | None:
        """Fetch what ``download`` asks for. Returns the path of the gene table, if that is among it."""
        if "go" in self.settings.download:
            with self._noting_failure("The Gene Ontology"):
                self._gene_ontology()
        if "genes" in self.settings.download:
            with self._noting_failure("The gene table"):
                return self.cache.fetch(f"{self.settings.ncbi_url}/{_GENE_TABLE}", "genes")
        return None

    @contextmanager
    def _noting_failure(self, name: str) -> Iterator[None]:
        try:
            yield
        except SkippedPart as reason:
            self.notes.append(f"Left out {reason}")
        except InputError as error:
            self.problems[name] = str(error)

    def _dataset(self, request: Request) -> Request:
        accession = request.file
        file = self._geo_record(f"{self._geo_folder(accession)}/soft/{accession}.soft.gz", accession)
        platform = re.search(r"(?i)!dataset_platform\W+(GPL[0-9]+)", Lines(file).peek())
        return self._with_platform(replace(request, file=file), platform[1].upper() if platform else None)

    def _series(self, request: Request) -> list[Request]:
        """A request for each platform's series matrix."""
        accession = request.file
        folder = f"{self._geo_folder(accession)}/matrix/"
        listing = self._geo_record(folder, accession, "index.html")
        names = sorted(set(re.findall(rf"{accession}(?:-GPL\d+)?_series_matrix\.txt\.gz", read_text(listing))))
        if not names:
            self.cache.forget(listing)
            raise InputError(f"{folder}: lists no series matrix.")

        requests = []
        for name in names:
            part = replace(request, file=name_of(name))
            if len(names) > 1 and request.study:
                part = replace(part, study=request.study + part.file.removeprefix(accession), platform=None)
            with self._noting_failure(part.study or part.file):
                file = self.cache.fetch(folder + name, accession)
                requests.append(self._series_part(replace(part, file=file), accession))
        return requests

    def _series_part(self, request: Request, accession: str) -> Request:
        lines = Lines(request.file)
        header = read_header(lines)
        require_expression(request.file, header.series, header.by_sample())
        has_values = not any(lines.read().lower().startswith("!series_matrix_table_end") for _ in range(2))
        if has_values:
            return self._with_platform(request, header.platform)
        return self._with_ncbi_counts(request, accession)

    def _with_ncbi_counts(self, request: Request, accession: str) -> Request:
        """Where NCBI has no counts, the request stays as it is, and reading it names the supplementary files."""
        try:
            counts_name, genes_name = self._ncbi_count_files(accession)
            counts = self.cache.fetch(self._ncbi_counts_url(counts_name, accession), accession, counts_name)
        except NotFound:
            return request
        request = replace(request, ncbi_counts=counts)
        if request.platforms or not genes_name:
            return request
        with self._noting_failure(f"NCBI's table of genes for {accession}"):
            genes = self.cache.fetch(self._ncbi_counts_url(genes_name), "genes", genes_name)
            return replace(request, platforms=genes, offered_table=True)
        return request

    def _ncbi_count_files(self, accession: str) -> tuple[str, str | None]:
        """The names of the counts and of their gene table. The series' download page tells the genome's build."""
        usual = f"{accession}_raw_counts_{_HUMAN_BUILD}_NCBI.tsv.gz"
        usual_genes = f"Human.{_HUMAN_BUILD}.annot.tsv.gz"
        if self.cache.has(accession, usual):
            return usual, usual_genes
        try:
            page = self.cache.fetch(f"{self._ncbi_pages}/geo/download/?acc={accession}", accession, "download.html")
        except NotFound:
            return usual, usual_genes
        text = html.unescape(read_text(page))
        counts = re.search(rf"{accession}_raw_counts_[\w.]+_NCBI\.tsv\.gz", text)
        genes = re.search(r"\w+\.[\w.]+\.annot\.tsv\.gz", text)
        if not counts:
            self.cache.forget(page)  # NCBI adds counts some time after a series appears
            raise NotFound(f"NCBI has no counts for {accession}.")
        return counts[0], genes[0] if genes else None

    def _ncbi_counts_url(self, name: str, accession: str | None = None) -> str:
        query = {"type": "rnaseq_counts", "acc": accession, "format": "file", "file": name}
        return f"{self._ncbi_pages}/geo/download/?{urlencode({key: text for key, text in query.items() if text})}"

    @property
    def _ncbi_pages(self) -> str:
        """NCBI serves its counts from its web site, not its file server. A mirror stands for both."""
        return _NCBI_PAGES if self.settings.ncbi_url == NCBI_FILES else self.settings.ncbi_url

    def _with_platform(self, request: Request, platform: str | None) -> Request:
        """If its table cannot be fetched, the study goes in all the same, and a later ingest maps its genes."""
        if request.platforms or not platform or not re.fullmatch(r"GPL[0-9]+", platform):
            return request
        if platform not in self._platform_tables:
            self._platform_tables[platform] = None
            with self._noting_failure(f"Platform {platform}"):
                self._platform_tables[platform] = self._platform_table(platform)
        return replace(request, platforms=self._platform_tables[platform], offered_table=True)

    def _platform_table(self, platform: str) -> str | None:
        """GEO's curated annotation where there is one, and otherwise the submitter's table."""
        folder = self._geo_folder(platform)
        own_name = f"{platform}.soft"
        if not self.cache.has(platform, own_name):
            try:
                return self.cache.fetch(f"{folder}/annot/{platform}.annot.gz", platform)
            except NotFound:
                pass
        try:
            return self.cache.fetch(f"{folder}/soft/{platform}_family.soft.gz", platform, own_name, _platform_record)
        except NotFound:
            self.notes.append(f"GEO has no table for platform {platform}.")
            return None

    def _geo_folder(self, accession: str) -> str:
        """GEO files its records by the thousand: GSE10072 is in GSE10nnn."""
        thousand = re.sub(r"\d{1,3}$", "nnn", accession)
        return f"{self.settings.ncbi_url}/geo/{_GEO_FOLDERS[accession[:3]]}/{thousand}/{accession}"

    def _geo_record(self, url: str, accession: str, name: str = "") -> str:
        try:
            return self.cache.fetch(url, accession, name)
        except NotFound as error:
            raise InputError(f"GEO has no public record {accession}, and there is no such file. {error}") from error

    def _recount3(self, request: Request) -> Request:
        """A project's gene sums, metadata and genes. The cache has the server's tree, as the reader expects."""
        project = request.file.removeprefix("RECOUNT3:")
        if re.fullmatch(r"[SED]RP\d+", project):
            homes = [("human", "sra"), ("mouse", "sra")]
        else:
            homes = [("human", "tcga"), ("human", "gtex")]
        places = []
        for organism, source in homes:
            annotation = self.settings.recount3_annotation or _RECOUNT3_ANNOTATIONS[organism]
            folder = f"{organism}/data_sources/{source}/gene_sums/{project[-2:]}/{project}"
            places.append((organism, source, annotation, folder, f"{source}.gene_sums.{project}.{annotation}.gz"))

        cached = [place for place in places if self.cache.has(f"recount3/{place[3]}", place[4])]
        for organism, source, annotation, folder, name in cached or places:
            try:
                sums = self._recount3_file(folder, name)
            except NotFound:
                continue
            for tag in (source, "recount_project", "recount_qc"):
                self._recount3_file(folder.replace("/gene_sums/", "/metadata/"), f"{source}.{tag}.{project}.MD.gz")
            self._recount3_file(f"{organism}/annotations/gene_sums", f"{organism}.gene_sums.{annotation}.gtf.gz")
            return replace(request, file=sums)
        raise InputError(f"recount3 has no project {project}, and there is no such file.")

    def _recount3_file(self, folder: str, name: str) -> str:
        return self.cache.fetch(f"{self.settings.recount3_url}/{folder}/{name}", f"recount3/{folder}")

    def _gene_ontology(self) -> None:
        from exprlake.formats.gaf import propagate, read_gaf
        from exprlake.formats.obo import read_obo

        if not all(self.cache.has("go", name) for name in _BRANCHES.values()):
            obo = self.cache.fetch(f"{self.settings.go_url}/{_ONTOLOGY}", "go")
            try:
                gaf = self.cache.fetch(f"{self.settings.go_url}/{_ANNOTATIONS[0]}", "go")
            except NotFound:
                gaf = self.cache.fetch(f"{self.settings.go_url}/{_ANNOTATIONS[1]}", "go")
            if self.cache.offline:
                return
            ontology = read_obo(obo)
            sets = propagate(read_gaf(gaf), ontology)
            for branch, name in _BRANCHES.items():
                own = {term: genes for term, genes in sets.items() if ontology.terms[term].namespace == branch}
                write_gmt(self.cache.path("go", name), own, {term: ontology.terms[term].name for term in own})
        self.notes.append(f"Gene sets for --gene-sets are in {self.cache.root}/go: {', '.join(_BRANCHES.values())}.")


def _platform_record(url: str, partial: Path) -> None:
    """A platform's family file goes on with every sample ever run on it, so only its beginning is fetched."""
    with open_url(url) as response, gzip.open(response) as unpacked, partial.open("wb") as file:
        while line := unpacked.readline(MAX_LINE_BYTES):
            if line.upper().startswith((b"^SAMPLE", b"^SERIES")):
                break
            if file.tell() > MAX_BYTES:
                raise InputError(f"{url}: its table holds over {MAX_BYTES >> 30} GiB, which is the limit.")
            file.write(line)
