import numpy as np
from numpy.testing import assert_array_equal

from exprlake.formats.known_rows import KnownRows

FORMS = ["{:.0f}", "{:.3f}", "{:.6g}", "{:.4e}", "{:.2E}"]


def random_table(random):
    width = random.integers(2, 7)
    names = ["".join(random.choice(list("AbÄ1._|"), random.integers(1, 30))) for _ in range(12)]
    numbers = 10.0 ** random.uniform(-30, 9, (12, width - 1)) * random.integers(0, 2, (12, width - 1))
    rows = [[name, *(random.choice(FORMS).format(x) for x in row)] for name, row in zip(names, numbers, strict=True)]
    columns = random.permutation(range(1, width))[: random.integers(1, 4)].tolist()
    return names, "".join("\t".join(row) + "\n" for row in rows).encode(), width, columns


def by_python(body, columns):
    rows = [line.split(b"\t") for line in body.strip(b"\n").split(b"\n")]
    return rows, np.array([[float(row[column]) for row in rows] for column in columns]).astype(np.float32)


def test_plain_tables_read_as_python_reads_them():
    random = np.random.default_rng(0)
    for _ in range(100):
        names, body, width, columns = random_table(random)
        for ending in (body, body[:-1], body + b"\n\n"):
            assert_array_equal(KnownRows(names).read(ending, "\t", width, columns), by_python(body, columns)[1])


def test_a_changed_or_cut_table_is_declined_or_read_rightly():
    random = np.random.default_rng(1)
    declined = 0
    for _ in range(1000):
        names, body, width, columns = random_table(random)
        place = random.integers(len(body))
        put = [b"", b"\t", b"\n", b",", b".", b"7", b'"', b"-", b"e"][random.integers(9)]
        changed = body[:place] if random.random() < 0.2 else body[:place] + put + body[place + 1 :]
        values = KnownRows(names).read(changed, "\t", width, columns)
        if values is None:
            declined += 1
            continue
        with np.errstate(over="ignore"):
            rows, expected = by_python(changed, columns)
        assert [(row[0].decode(), len(row)) for row in rows] == [(name, width) for name in names]
        assert_array_equal(values, expected)
    assert 500 < declined < 1000
