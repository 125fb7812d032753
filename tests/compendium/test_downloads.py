"""Against a server of the tests' own on the loopback address, laid out as GEO's is."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from numpy.testing import assert_allclose

from exprlake import InputError
from exprlake.compendium.ingest import transfer
from exprlake.compendium.ingest.plan import pending
from exprlake.compendium.ingest.settings import IngestSettings
from exprlake.formats.gene_sets import read_gene_sets
from tests.builders import files_of, matrix, stored, write
from tests.formats.files import series_matrix, soft_record
from tests.lake.test_object_storage import bucket, store  # noqa: F401
from tests.servers import LOOPBACK

FOLDER = "/geo/series/GSE10nnn/GSE10072/matrix/"
SERIES = f"{FOLDER}GSE10072_series_matrix.txt.gz"
VALUES = matrix([f"{i}_at" for i in range(300)], ["GSM1", "GSM2"])
TABLE = [("ID", "Gene symbol"), *((f"{i}_at", f"GENE{i // 2}") for i in range(300))]


class Handler(BaseHTTPRequestHandler):
    """``faults`` gives the next answers to a path: a status, "cut" for half a file, or "page" for a web page."""

    def do_GET(self):
        server, content = self.server, self.server.files.get(self.path)
        server.asked.append((self.path, self.headers["Range"]))
        fault = (server.faults.get(self.path) or [None]).pop(0)
        if content is None or isinstance(fault, int):
            return self.send_error(fault or 404)
        resumed = self.headers["Range"] and self.headers["If-Range"] == f'"{hash(content)}"'
        rest = content[int(self.headers["Range"][6:-1]) :] if resumed else b"<html>" if fault == "page" else content
        self.send_response(206 if resumed else 200)
        self.send_header("Content-Length", len(rest))
        self.send_header("ETag", f'"{hash(content)}"')
        self.end_headers()
        self.wfile.write(rest[: len(rest) // 2] if fault == "cut" else rest)

    def log_message(self, *_):
        pass


def packed(text):
    return gzip.compress(text.encode())


@pytest.fixture
def geo(tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setenv("no_proxy", LOOPBACK)
    with HTTPServer((LOOPBACK, 0), Handler) as server:
        url = f"http://{LOOPBACK}:{server.server_port}"
        server.settings = {"ncbi_url": url, "go_url": url, "recount3_url": url, "cache": tmp_path / "cache"}
        server.asked, server.faults = [], {}
        server.files = {
            FOLDER: b'<a href="GSE10072_series_matrix.txt.gz">GSE10072_series_matrix.txt.gz</a>',
            SERIES: packed(series_matrix(VALUES, "GSE10072", ["GPL96"])),
            "/geo/platforms/GPLnnn/GPL96/annot/GPL96.annot.gz": packed(soft_record("platform", "GPL96", TABLE)),
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_series_comes_with_its_platform_and_then_from_the_cache(geo, lake, cli):
    settings = IngestSettings.resolve({"files": ["GSE10072"], **geo.settings})
    assert (pending(lake, settings), geo.asked) == (["GSE10072"], [])
    flags = [part for key, value in geo.settings.items() for part in (f"--{key.replace('_', '-')}", value)]
    assert cli("ingest", "--lake", lake.storage.uri, "GSE10072", *flags)[0] == 0
    assert_allclose(stored(lake, level="probe"), VALUES.sort_index(), atol=1e-5)
    assert len(stored(lake, level="gene")) == 150

    before, geo.asked = files_of(lake), []
    assert lake.ingest("gse10072", **geo.settings).actions == {"GSE10072": "unchanged"}
    assert (geo.asked, files_of(lake), pending(lake, settings)) == ([], before, [])


def test_failures_are_retried_and_a_broken_transfer_resumes(geo, lake):
    geo.faults[SERIES] = [503, "page", "cut", 429, "cut"]
    lake.ingest("GSE10072", **geo.settings)
    half = len(geo.files[SERIES]) // 2
    assert [part for path, part in geo.asked if path == SERIES][:5] == [None] * 3 + [f"bytes={half}-"] * 2
    assert_allclose(stored(lake, level="probe"), VALUES.sort_index(), atol=1e-5)


def test_a_file_that_changed_between_attempts_is_not_spliced(geo, lake):
    geo.faults[SERIES] = ["cut", *[500] * 4]
    with pytest.raises(InputError, match="Run again to resume"):
        lake.ingest("GSE10072", **geo.settings)
    geo.files[SERIES] = packed(series_matrix(VALUES + 1, "GSE10072", ["GPL96"]))
    lake.ingest("GSE10072", **geo.settings)
    assert_allclose(stored(lake, level="probe"), VALUES.sort_index() + 1, atol=1e-5)


def test_platforms_become_studies_and_an_unknown_accession_stops_no_other(geo, lake, tmp_path):
    folder, platforms = "/geo/series/GSEnnn/GSE7/matrix/", ["GPL1001", "GPL2"]
    names = [f"GSE7-{platform}_series_matrix.txt.gz" for platform in platforms]
    geo.files[folder] = " ".join(names).encode()
    for name, order in zip(names, (platforms, platforms[::-1]), strict=True):
        geo.files[folder + name] = packed(series_matrix(VALUES, "GSE7", order))
    family = soft_record("platform", "GPL1001", TABLE) + soft_record("sample", "GSM9")
    geo.files["/geo/platforms/GPL1nnn/GPL1001/soft/GPL1001_family.soft.gz"] = packed(family)
    dataset = soft_record("dataset", "GDS5", [("ID_REF", "IDENTIFIER", "GSM1"), ("1_at", "X", 7.5)], platform="GPL96")
    geo.files["/geo/datasets/GDSnnn/GDS5/soft/GDS5.soft.gz"] = packed(dataset)

    with pytest.raises(InputError, match="GEO has no public record GSE8") as caught:
        lake.ingest(["GSE7", "GSE8"], studies=write(tmp_path / "s.csv", "study,file\nmine,GDS5\n"), **geo.settings)
    report = caught.value.report
    assert {name: study.genes for name, study in report.studies.items()} == {
        "GSE7-GPL1001": 150,
        "GSE7-GPL2": 300,
        "mine": 1,
    }
    assert "GEO has no table for platform GPL2." in report.notes
    assert "GSM9" not in (tmp_path / "cache/GPL1001/GPL1001.soft").read_text()


def test_genes_and_gene_ontology_on_request(geo, lake, tmp_path):
    terms = "[Term]\nid: GO:1\nname: growth\nnamespace: biological_process\n\n[Term]\nid: GO:2\nname: cell growth\n"
    geo.files |= {
        "/gene/DATA/GENE_INFO/Mammalia/Homo_sapiens.gene_info.gz": packed(
            "#tax_id\tGeneID\tSymbol\n9606\t7157\tTP53\n"
        ),
        "/ontology/go-basic.obo": f"format-version: 1.2\n\n{terms}namespace: biological_process\nis_a: GO:1\n".encode(),
        "/annotations/gaf/HUMAN-uniprot.gaf.gz": packed(
            "UniProtKB\tP04637\tTP53\tinvolved_in\tGO:2\tx\tIDA" + "\t" * 10
        ),
    }
    lake.ingest(download="genes,go", **geo.settings)
    assert lake.frame("genes").symbol.tolist() == ["TP53"]
    assert read_gene_sets(str(tmp_path / "cache/go/go_bp.gmt")) == {
        "growth (GO:1)": ["TP53"],
        "cell growth (GO:2)": ["TP53"],
    }
    assert lake.ingest(download="genes,go", **geo.settings).run is None
    assert len(geo.asked) == 3


def test_a_file_named_like_an_accession_is_not_downloaded(geo, lake, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "GSE10072", matrix()).parent)
    lake.ingest("GSE10072", **geo.settings)
    with pytest.raises(InputError, match="no such file"):
        lake.ingest("data/GSE10072", **geo.settings)
    assert geo.asked == []


CAPTCHA = b"<!DOCTYPE html><html><title>Checking your browser - reCAPTCHA</title></html>"


@pytest.mark.parametrize("path", [FOLDER, SERIES])
def test_a_captcha_is_reported_and_not_kept(geo, lake, path):
    content, geo.files[path] = geo.files[path], CAPTCHA
    with pytest.raises(InputError, match="asks for a CAPTCHA"):
        lake.ingest("GSE10072", **geo.settings)
    assert [asked for asked, _ in geo.asked].count(path) == 1
    geo.files[path] = content
    assert lake.ingest("GSE10072", **geo.settings).actions == {"GSE10072": "added"}


def test_one_failed_download_does_not_cost_the_rest(geo, lake):
    geo.files[FOLDER] += b" GSE10072-GPL97_series_matrix.txt.gz"
    geo.faults["/geo/platforms/GPLnnn/GPL96/annot/GPL96.annot.gz"] = [500] * 5
    with pytest.raises(InputError) as caught:
        lake.ingest("GSE10072", download="genes,go", **geo.settings)
    report = caught.value.report
    assert report.actions == {"GSE10072": "added"}
    assert set(report.problems) == {"GSE10072-GPL97", "Platform GPL96", "The Gene Ontology", "The gene table"}

    with pytest.raises(InputError) as caught:
        lake.ingest("GSE10072", **geo.settings)
    assert (caught.value.report.actions, len(stored(lake, level="gene"))) == ({"GSE10072": "remapped"}, 150)


@pytest.mark.parametrize("url", ["http://s3cret@{}", "http://me:s3cret@{}", "http://{}/?s3cret", "s3cret@{}"])
def test_a_token_in_an_address_is_neither_stored_nor_printed(geo, lake, refusal, tmp_path, url):
    address = url.format(f"{LOOPBACK}:{geo.server_port}")
    said = refusal("ingest", lake, write(tmp_path / "a.tsv", matrix()), "--ncbi-url", address)
    assert "may not hold" in said
    assert "s3cret" not in said


def test_a_cache_on_object_storage(geo, lake, bucket, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    settings = geo.settings | {"cache": "s3://compendium/cache"}
    assert lake.ingest("GSE10072", **settings).studies["GSE10072"].genes == 150
    assert sorted(item.key for item in bucket.objects.filter(Prefix="cache/") if item.size) == [
        "cache/GPL96/GPL96.annot.gz",
        "cache/GSE10072/GSE10072_series_matrix.txt.gz",
        "cache/GSE10072/index.html",
    ]
    geo.asked = []
    assert (lake.ingest("GSE10072", **settings).run, geo.asked) == (None, [])
    assert [path.name for path in tmp_path.iterdir()] == ["lake"]


def test_a_sequencing_series_gets_ncbis_counts(geo, lake):
    described = matrix(0, ["GSM1", "GSM2", "GSM3"])
    geo.files[SERIES] = packed(series_matrix(described, "GSE10072", fields=[("title", ["a", "b", "c"])]))
    with pytest.raises(InputError, match="has no values"):
        lake.ingest("GSE10072", **geo.settings)

    counts, genes = "GSE10072_raw_counts_GRCh39_NCBI.tsv.gz", "Human.GRCh39.annot.tsv.gz"
    links = {
        f"/geo/download/?type=rnaseq_counts&acc=GSE10072&format=file&file={counts}": (
            "GeneID\tGSM2\tGSM1\n7157\t10\t30\n768\t0\t5\n4609\t200\t100\n"
        ),
        f"/geo/download/?type=rnaseq_counts&format=file&file={genes}": (
            "GeneID\tSymbol\tDescription\n7157\tTP53\tx\n768\tCA9\tx\n4609\tMYC\tx\n"
        ),
    }
    geo.files |= {link: packed(text) for link, text in links.items()}
    page = "<html>" + "".join(f'<a href="{link.replace("&", "&amp;")}">' for link in links)
    geo.files["/geo/download/?acc=GSE10072"] = page.encode()
    report = lake.ingest("GSE10072", **geo.settings)
    assert "GSE10072: NCBI has no counts for 1 sample (GSM3)." in report.notes
    assert stored(lake, level="gene").index.tolist() == ["CA9", "MYC", "TP53"]
    assert lake.frame("libraries").set_index("sample").library_size.to_dict() == {"GSM2": 210, "GSM1": 135}
    assert lake.frame("samples").title.tolist() == ["b", "a"]
    geo.asked = []
    assert (lake.ingest("GSE10072", **geo.settings).run, geo.asked) == (None, [])


def test_a_recount3_project_comes_as_read_counts(geo, lake):
    def metadata(heading, *cells):
        return f"rail_id\texternal_id\t{heading}\n" + "".join(f"{i}\tSRR{i}\t{c}\n" for i, c in enumerate(cells))

    sra = "/mouse/data_sources/sra"
    files = {
        f"{sra}/gene_sums/23/SRP123/sra.gene_sums.SRP123.M023.gz": (
            "##annotation=M023\n##date.generated=2020\ngene_id\tSRR0\tSRR1\tSRR2\tSRR3\n"
            "ENSMUSG01.1\t1000\t510\t4000000000\t0\nENSMUSG02.1\t260\t0\t2000\t0\n"
        ),
        f"{sra}/metadata/23/SRP123/sra.sra.SRP123.MD.gz": metadata(
            "experiment_acc\tsample_attributes", *['SRX1\tage;;8|tissue;;"skin'] * 2, "SRX2\ttissue;;lung", "SRX3\t"
        ),
        f"{sra}/metadata/23/SRP123/sra.recount_project.SRP123.MD.gz": metadata("organism", *["Mus musculus"] * 4),
        f"{sra}/metadata/23/SRP123/sra.recount_qc.SRP123.MD.gz": metadata(
            "star.average_mapped_length", 100, 50, 200, 0
        ),
        "/mouse/annotations/gene_sums/mouse.gene_sums.M023.gtf.gz": (
            'chr1\tx\tgene\t1\t9\t9\t+\t.\tgene_id "ENSMUSG01.1"; gene_name "Trp53";\n'
        ),
    }
    geo.files |= {path: packed(text) for path, text in files.items()}
    study = lake.ingest("srp123", **geo.settings).studies["SRP123"]
    assert (study.organism, study.genes) == ("Mus musculus", 1)
    sizes = lake.frame("libraries").set_index("sample").library_size
    assert sizes.to_dict() == {"SRX1": 10 + 3 + 10, "SRR2": 20_000_000 + 10}
    assert lake.frame("samples").tissue.tolist() == ['"skin', "lung"]
    geo.asked = []
    assert (lake.ingest("SRP123", **geo.settings).run, geo.asked) == (None, [])
    with pytest.raises(InputError, match="recount3 has no project BRCA"):
        lake.ingest("recount3:brca", **geo.settings)


def test_a_tcga_project_of_recount3_is_named_by_its_barcodes(geo, lake):
    barcodes = ["TCGA-A7-A0CE-01A-11R-A00Z-07", "TCGA-A7-A0CE-11A-21R-A089-07"]
    tcga = "/human/data_sources/tcga"
    files = {
        f"{tcga}/gene_sums/CA/BRCA/tcga.gene_sums.BRCA.G026.gz": "##a\ngene_id\tu-a\tu-b\nA\t900\t300\nB\t0\t100\n",
        "/human/annotations/gene_sums/human.gene_sums.G026.gtf.gz": "#",
    }
    for tag, heading, cells in [
        ("tcga", "tcga_barcode", barcodes),
        ("recount_project", "organism", ["Homo sapiens"] * 2),
        ("recount_qc", "star.average_mapped_length", [100, 100]),
    ]:
        rows = f"external_id\t{heading}\nu-a\t{cells[0]}\nu-b\t{cells[1]}\n"
        files[f"{tcga}/metadata/CA/BRCA/tcga.{tag}.BRCA.MD.gz"] = rows
    geo.files |= {path: packed(text) for path, text in files.items()}
    assert lake.ingest("recount3:BRCA", **geo.settings).studies["TCGA-BRCA"].samples == barcodes
    assert lake.frame("samples").disease.tolist() == ["cancer", "normal"]
