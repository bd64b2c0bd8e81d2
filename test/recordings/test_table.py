import json

import pytest
from scipy.io import savemat

from meta_agent_ros.errors import InputError
from meta_agent_ros.recordings.table import read_columns


def read(tmp_path, text, names=("effort",)):
    path = tmp_path / "log.csv"
    path.write_bytes(text.encode())
    return [(s.time.tolist(), s.values.tolist()) for s in read_columns(path, names)]


@pytest.mark.parametrize(
    "text",
    [
        "time,effort\n0,1.5\n0.5,-2\n",
        "\ufeffRun 7\r\n\r\nTime (s);Note;EFFORT [Nm]\r\n0;a;1,5\r\n;;\r\n0,5;b;-2\r\n",
        "effort\tt [ms]\n1.5\t0\n-2\t500",
        'sep=,\n"time", "effort",\n"0", "1,5",\n"0,5", "-2",\n',
        "time_ms,effort\n0,1.5\n500,-2\n",
        "timeUs,effort\n0,1.5\n500000,-2\n",
        "millis,s,effort\n0,1,1.5\n500,1,-2\n",
        "the time and effort of run 7\ntime,effort\n0,1.5\n0.5,-2\n",
        "  time   effort \n  0      1.5 \n  0.5   -2\n",
        "# time,effort\n0,1.5\n0.2,NaN\n0.3,#N/A\n0.5,-2\n",
        "time,effort\n1970-01-01T00:00:00Z,1.5\n1970-01-01 00:00:00.5,-2\n",
        "time (ms),effort\n1970-01-01T00:00:00Z,1.5\n1970-01-01 00:00:00.5,-2\n",
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, text):
    assert read(tmp_path, text) == [([0, 0.5], [1.5, -2])]


@pytest.mark.parametrize("text", ["time,effort\n1,1.125\n", "time;effort\n1,0;1,125\n"])
def test_three_decimals_are_no_thousands_where_the_file_shows_that(tmp_path, text):
    assert read(tmp_path, text) == [([1], [1.125])]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("0,9,1.5\n0.5,9,-2\n", {"time": "1"}),
        ("Run 7\n0;9;1,5\n\n0,5;9;-2\n", {"time": "1"}),
        ("t_ms,a,b\n0,9,1.5\n500,9,-2\n", {"time": "1"}),
        ("time,a,b\n0,9,1.5\n500,9,-2\n", {"time_unit": "ms"}),
        ("a,b,c\n7,9,1.5\n,,\n7,9,-2\n", {"sample_time": 0.5}),
        (" 7  9  1.5\n 7  9  -2\n", {"sample_time": 0.5}),
    ],
)
def test_columns_by_number_and_times_from_options(tmp_path, text, options):
    (path := tmp_path / "log.csv").write_text(text)
    ((time, values),) = read_columns(path, ["3"], **options)
    assert (time.tolist(), values.tolist()) == ([0, 0.5], [1.5, -2])


@pytest.mark.parametrize("times", [(0, 10.2, 20), (0, 1, 2), (0, 0.98, 2.01), (3, 3, 4)])
def test_times_that_could_be_milliseconds_need_their_unit(tmp_path, times):
    (path := tmp_path / "log.csv").write_text("time,effort\n" + "".join(f"{t},1\n" for t in times))
    with pytest.raises(InputError, match=r"log\.csv: line 1: time has no unit.*'time \(ms\)'"):
        read_columns(path, ["effort"])
    assert read_columns(path, ["effort"], time_unit="ms")[0].time[-1] == times[-1] * 1e-3


@pytest.mark.parametrize("times", [(1790000000, 1790000010), ("2026-01-01", "2026-01-01 00:00:10")])
def test_dates_need_no_unit(tmp_path, times):
    ((time, _),) = read(tmp_path, "time,effort\n" + "".join(f"{t},1\n" for t in times))
    assert time[1] - time[0] == 10


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".json"])
def test_other_formats_read_as_csv_does_and_a_broken_one_is_named(tmp_path, suffix):
    path, rows = tmp_path / f"log{suffix}", [(0, 1.5), (250, None), (500, -2)]
    named = [{"time_ms": time, "effort": effort} for time, effort in rows]
    if suffix == ".xlsx":
        book = pytest.importorskip("openpyxl").Workbook()
        for row in ["A title"], [], list(named[0]), *rows:
            book.active.append(row)
        book.save(path)
    elif suffix == ".parquet":
        table = pytest.importorskip("pyarrow").Table.from_pylist(named)
        pytest.importorskip("pyarrow.parquet").write_table(table, path)
    else:
        path.write_text(json.dumps({"motor": "left", "entries": named}))
    ((time, values),) = read_columns(path, ["effort"])
    assert (time.tolist(), values.tolist()) == ([0, 0.5], [1.5, -2])
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(InputError, match=rf"log\{suffix}: not "):
        read_columns(path, ["effort"])


def log_near_46000(heading, step, decimals=10):
    rows = (f"{46381.5 + n * step:.{decimals}f},{n}\n" for n in range(50))
    return f"{heading},effort\n{''.join(rows)}"


@pytest.mark.parametrize(("period", "decimals"), [(0.01, 10), (1, 7), (7, 7), (60, 10)])
def test_a_spreadsheets_serial_dates_need_their_unit(tmp_path, period, decimals):
    with pytest.raises(InputError, match=r"log\.csv: line 1: Time seems .* dates.*'Time \(d\)'"):
        read(tmp_path, log_near_46000("Time", period / 86400, decimals))
    for heading in "Time (d)", "Time [Days]":
        ((time, _),) = read(tmp_path, log_near_46000(heading, period / 86400, decimals))
        assert time[-1] - time[0] == pytest.approx(49 * period, rel=1e-3)


@pytest.mark.parametrize(
    ("heading", "rate"), [("time (s)", 1), ("time", 30), ("t (s)", 1e5), ("seconds", 1440)]
)
def test_seconds_of_uptime_are_not_taken_for_dates(tmp_path, heading, rate):
    ((time, _),) = read(tmp_path, log_near_46000(heading, 1 / rate))
    assert time[-1] - time[0] == pytest.approx(49 / rate, rel=1e-3)


def test_a_title_with_a_long_run_of_spaces_does_not_stall_the_search_for_the_header(tmp_path):
    title = f"a{' ' * 100_000}b\n" * 40
    assert read(tmp_path, f"{title}time (s),effort\n0,1\n") == [([0], [1])]


def test_plotjuggler_leaves_cells_empty_where_a_topic_was_silent(tmp_path):
    text = "__time,/cmd/data[0],/cmd/data[1],/joint_states/elbow/position\n1,5,0,\n2,,,7\n3,6,0,\n"
    names = "/cmd/data[0]", "/joint_states/elbow/position"
    assert read(tmp_path, text, names) == [([1, 3], [5, 6]), ([2], [7])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("time,torque\n0,1\n", "no column named effort; line 1 has time, torque"),
        ("time,effort,Effort (Nm),effort\n0,1,2,3\n", "two columns are named effort"),
        ("time,effort\n0,1\n1,high\n", "line 3: effort is 'high', not a number"),
        ("time,effort\n25/12/2026 12:00,1\n", "line 2: time is .* or an ISO 8601 time"),
        ("time;effort\n0;1.205,25\n", "line 2: effort is .* no thousands separator"),
        ("t,effort\n1700000000010000000,1\n", r"t seems to hold ns since 1970.*'t \(ns\)'"),
        ("t,effort\n1700000000010,1\n", "t seems to hold ms since 1970"),
        ("time,effort\n0,1,5\n", "line 2: 3 cells under 2 headings"),
        ("time;effort\n0.5;1,234\n", "one decimal mark"),
        ('time,effort\n0,900\n1,"1,200"\n', "line 3: a number such as 1,234 could be"),
        ("time;effort\n0;900\n1;1.200\n", "line 3: a number such as 1.234 could be"),
        ("time (weeks),effort\n0,1\n", "is not in s, ms"),
        ("0,1\n1,2\n", "give each column by its number"),
        ("effort,speed\n0,1\n", "give the sample time"),
        ("time,effort\n0,\n", "no row has both"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_place(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"log\.csv.*{cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "% time x\n0 5\n  % paused\n0.5 6 # bumped\n// done\n1 7\n% closed\n"),
        ("rows.json", '[{"time": 0, "x": 5}, {"x": 6, "time": 0.5}, {"time": 1, "x": 7}]'),
        ("columns.JSON", '{"note": "a, b", "time": [0, 0.5, 1, 2], "x": [5, 6, 7, null]}'),
        ("a.mat", None),
    ],
)
def test_comments_json_and_matlab_files_are_read(tmp_path, name, text):
    path = tmp_path / name
    path.write_text(text) if text else savemat(path, {"time": [0, 0.5, 1], "x": [[5], [6], [7]]})
    ((time, values),) = read_columns(path, ["x"])
    assert (time.tolist(), values.tolist()) == ([0, 0.5, 1], [5, 6, 7])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [("a.json", "[1, 2]", "expected rows"), ("a.json", "{", "not JSON"), ("a.mat", "x", "-v7")],
)
def test_a_bad_json_or_matlab_file_is_named(tmp_path, name, text, cause):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_columns(path, ["x"])


@pytest.mark.parametrize("kind", ["timestamp", "duration"])
def test_parquet_as_pandas_saves_it(tmp_path, kind):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    time = arrow.array([179 * 10**16 + 1, 179 * 10**16 + 2 * 10**9], getattr(arrow, kind)("ns"))
    parquet.write_table(arrow.table({"time": time, "on": [True, False]}), tmp_path / "a.parquet")
    ((time, values),) = read_columns(tmp_path / "a.parquet", ["on"])
    assert (time[1] - time[0], values.tolist()) == (2, [1, 0])


def test_a_workbook_that_opens_on_its_cover_is_read_from_the_sheet_with_numbers(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Exported", "from", "the rig"])
    sheet = book.create_sheet()
    for row in ["time", "effort"], [0, 1], [0.5, 2]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_columns(tmp_path / "a.xlsx", ["effort"])[0].values.tolist() == [1, 2]
