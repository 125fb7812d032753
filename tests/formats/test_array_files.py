import gzip
import io
import struct
import tarfile

import numpy as np
import pandas as pd
import pytest

from exprlake.errors import InputError
from exprlake.formats.affymetrix import files as array_files
from exprlake.formats.affymetrix.cel import parse_cel
from exprlake.formats.affymetrix.files import ArrayFile, find_arrays, inflated, read_layout
from tests import chips
from tests.shared_data import shared

CONTAINERS = [chips.text_cel, chips.binary_cel, chips.calvin_cel]
SMALL = np.arange(12.0).reshape(3, 4) + 0.5


def read_cel(path):
    return parse_cel(inflated(ArrayFile(str(path)).read()))


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_array(container):
    cel = parse_cel(inflated(gzip.compress(container(chips.scan(0)))))
    np.testing.assert_array_equal(cel.cells_yx, chips.scan(0).astype(np.float32))
    assert (cel.chip, cel.scan_date) == (chips.CHIP, "2001-08-24")
    assert parse_cel(container(SMALL, chip=None)).chip is None


def test_real_files_are_read_as_affyio_reads_them():
    for row in pd.read_csv(shared("cel/files.tsv"), sep="\t").itertuples():
        cel = read_cel(shared("cel") / row.file)
        assert (cel.chip, cel.cells_yx.shape, cel.cells_yx[3, 5]) == (
            row.chip,
            (row.rows, row.cols),
            np.float32(row.value_x5_y3),
        )
        assert cel.cells_yx.mean(dtype=float) == pytest.approx(row.mean, rel=1e-7)
        assert "2000" < cel.scan_date < "2002"


def test_a_real_damaged_file_has_all_its_bad_lines_named():
    with pytest.raises(InputError, match=r"line 83796 .*other bad lines: 94360, 255404, 337629\)"):
        read_cel(shared("cel/hgu95av2/extra/GSM317653.CEL.gz"))


def test_text_cells_are_placed_by_their_coordinates():
    opening, _, rest = chips.text_cel(SMALL).partition(b"NPIXELS\r\n")
    lines = b"\n".join(rest.splitlines()[:12][::-1]).replace(b"\t11.5", b" 1.15e+01")
    np.testing.assert_array_equal(parse_cel(opening + b"NPIXELS\n" + lines).cells_yx, SMALL)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"  1\t  0\t", b"  0\t  0\t", "line 19 gives a cell for the second time"),
        (b"  1\t  0\t", b"  4\t  0\t", "line 19 gives a cell outside the chip"),
        (b"\t1.5\t", b"\t-1.5\t", "line 19 is not a cell's"),
        (b"\t1.5\t10.5", b"\t1.5", "line 19 is not a cell's"),
        (b"\t1.5\t", b"\t1e+99\t", "x=1, y=0 has the intensity inf"),
        (b"Cols=4", b"Cols=5", "5 by 3 cells, but it holds 12"),
        (b"Cols=4", b"Cols=4000000", "the limit is 8,388,608"),
    ],
)
def test_faults_in_text_are_named(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_cel(chips.text_cel(SMALL).replace(old, new, 1))


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_cut_or_garbled_array_never_gives_another_kind_of_error(container):
    data, random = container(SMALL), np.random.default_rng(0)
    end = data.index(b"\t10.5\t 25\r\n\r\n") if container is chips.text_cel else len(data)
    for length in range(end):
        with pytest.raises(InputError):
            parse_cel(data[:length])
    for _ in range(1000):
        garbled = bytearray(data)
        garbled[random.integers(len(data))] = random.integers(256)
        try:
            assert parse_cel(bytes(garbled)).cells_yx.size == 12
        except InputError:
            continue


def test_binary_files_cannot_hold_nan_or_ask_for_memory():
    with pytest.raises(InputError, match="x=0, y=0 has the intensity nan"):
        parse_cel(chips.binary_cel(SMALL * np.nan))
    with pytest.raises(InputError, match="cut off or damaged"):
        parse_cel(struct.pack("<6i", 64, 4, 3, 4, 12, 2**31 - 1))


def test_size_limits_hold_before_and_after_decompression(tmp_path):
    with pytest.raises(InputError, match="over 1 MiB"):
        inflated(gzip.compress(bytes(2**21)), limit=2**20)
    with (tmp_path / "huge.CEL").open("wb") as file:
        file.truncate(2**30)
    with pytest.raises(InputError, match="over 256 MiB"):
        ArrayFile(str(tmp_path / "huge.CEL")).read()
    with pytest.raises(InputError, match="cut off or damaged"):
        inflated(gzip.compress(chips.text_cel(SMALL))[:-20])


@pytest.mark.parametrize("writer", [chips.text_cdf, chips.binary_cdf, chips.probe_table])
def test_every_form_of_layout_is_the_same(tmp_path, writer):
    layout = read_layout(str(chips.put(tmp_path / "layout.gz", writer())), min_probes=1)
    rows = chips.probes().query("name == '1004_at'")
    assert layout.names_g[-1] == "1004_at"
    np.testing.assert_array_equal(layout.pm_yx[:, -20:].T, rows[["pm_y", "pm_x"]])
    np.testing.assert_array_equal(layout.mm_yx, chips.layout().mm_yx)
    assert layout.fingerprint == chips.layout().fingerprint


def test_real_layouts_agree_across_their_forms():
    def of(name):
        return read_layout(str(shared(f"cel/{name}.gz")))

    assert of("test3/Test3.text.CDF").fingerprint == of("test3/Test3.binary.CDF").fingerprint
    table = of("hgu95av2/probes.tsv")
    assert table.fingerprint == of("hgu95av2/HG_U95Av2_ENTREZG.CDF").fingerprint
    assert (len(table.names_g), table.sizes_g.sum()) == (8551, 150_803)


def test_a_table_needs_no_mismatches_and_loses_its_smallest_sets(tmp_path):
    table = chips.put(tmp_path / "probes.tsv", chips.probe_table(["name", "pm_x", "pm_y"]))
    sequences = chips.put(tmp_path / "sequences.tsv", chips.probe_table(["pm_x", "pm_y", "sequence"]))
    layout = read_layout(str(table), sequences=str(sequences))
    assert (layout.dropped, layout.names_g[0], layout.paired_p.any()) == (2, "1002_at", False)
    np.testing.assert_array_equal(layout.sequences_p, chips.layout().sequences_p[3:])


@pytest.mark.parametrize(
    "text",
    [
        "A chip;;;;\n\nProbe Set ID;X;Y;mm_x;mm_y\na;3,0;1;3;2\n;;;;\na;4,0;1;NA;NA\n",
        "probeset\tx\ty\tmm_x\tmm_y\na\t3\t1\t3\t2\t\na\t4\t1\t\t\t\n",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    layout = read_layout(str(chips.put(tmp_path / "chip.txt", text.encode())), min_probes=1)
    assert (layout.names_g, layout.pm_yx.tolist(), layout.mm_yx.tolist()) == (
        ["a"],
        [[1, 1], [3, 4]],
        [[2, -1], [3, -1]],
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (chips.text_cdf()[:30_000], "cut off"),
        (chips.binary_cdf()[:30_000], "cut off"),
        (chips.text_cdf().replace(b"Cols=90", b"Cols=80"), "lies outside the chip"),
        (chips.text_cdf().replace(b"\tA\tA\t0", b"\tA\tA\tx", 1), "a cell's line cannot be read"),
        (b"C\0\0\0\4" + chips.binary_cdf()[5:], "version 4"),
        (b"probeset,x,y\na,1,2\na,1.5,3\n", "line 3: x is '1.5'"),
        (b"probeset,x\na,1\n", "needs a column 'pm_y'"),
        (b"probeset,x,y\n", "no probe sets"),
        (b"", "is empty"),
    ],
    ids=range(9),
)
def test_faults_in_layouts_are_named(tmp_path, data, message):
    with pytest.raises(InputError, match=f"bad.cdf: .*{message}"):
        read_layout(str(chips.put(tmp_path / "bad.cdf", data)))


def tar(path, *members, link=""):
    with tarfile.open(path, "w") as archive:
        for name in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = (tarfile.SYMTYPE if link else tarfile.REGTYPE), link
            member.size = len(data := b"" if link else gzip.compress(chips.binary_cel(SMALL)))
            archive.addfile(member, io.BytesIO(data))
    return str(path)


def test_arrays_are_found_in_folders_and_archives(tmp_path):
    tar(tmp_path / "GSE1_RAW.tar", "GSM1_a.CEL.gz", "GSM1_a.CHP.gz", "more/GSM2.cel.gz", "more/._GSM2.cel.gz")
    for name in ("loose.CEL", "notes.txt", "unnamed"):
        chips.put(tmp_path / name, chips.text_cel(SMALL))
    found = find_arrays([str(tmp_path), str(tmp_path / "unnamed"), str(tmp_path / "notes.txt")])
    assert [file.sample for file in found] == ["GSM1_a", "GSM2", "loose", "unnamed"]
    assert all((parse_cel(inflated(file.read())).cells_yx == SMALL).all() for file in found)


@pytest.mark.parametrize(("name", "link"), [("../a.CEL", ""), ("/a.CEL", ""), ("a/../../b.txt", ""), ("a.CEL", "../b")])
def test_an_archive_that_points_outside_its_folder_is_refused(tmp_path, name, link):
    with pytest.raises(InputError, match="points outside"):
        find_arrays([tar(tmp_path / "a.tar", name, link=link)])


def test_a_cut_off_or_overfull_archive_is_refused(tmp_path, monkeypatch):
    whole = tar(tmp_path / "a.tar", "a.CEL", "b.CEL", "c.CEL")
    for length in (700, 1024, 1100):
        with pytest.raises(InputError, match=r"cut\.tar: is not a whole"):
            find_arrays([str(chips.put(tmp_path / "cut.tar", (tmp_path / "a.tar").read_bytes()[:length]))])
    monkeypatch.setattr(array_files, "MAX_MEMBERS", 2)
    with pytest.raises(InputError, match="holds over 2 files"):
        find_arrays([whole])
