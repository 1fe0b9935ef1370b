import datetime
import gzip
import json
import tracemalloc

import datasets
import openpyxl
import pandas
import pytest

from modeling_real.files import read_rows, read_solved_problems
from modeling_real.formats import read_table, split_table

ROWS = [
    {"question": "小明有30个苹果,又买来12个，一共有多少个？", "equation": "30+12", "answer": "42"},
    {"question": "一根绳子长8米；剪去3米，还剩几分之几？", "equation": "(8-3)/8", "answer": "5/8"},
]
EXPECTED = [tuple(row.values()) for row in ROWS]


def table(delimiter=",", header=("question", "equation", "answer"), end="\n"):
    return "".join(delimiter.join(cells) + end for cells in [header, *((f'"{q}"', e, a) for q, e, a in EXPECTED)])


def read(source, **options):
    return [row.error or row[2:5] for row in read_rows(source, need=["question"], **options)]


LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
TEXTS = {
    "plain.csv": table(),
    "marked.CSV": "\ufeff" + table(end="\r\n"),
    "old-mac.csv": table(end="\r"),
    "semicolons.csv": "sep=;\n" + table(";"),
    "tabs.tsv": table("\t"),
    "spreadsheet.txt": table("\t"),
    "case.csv": table(header=(" Question ", "EQUATION", "Answers")),
    "chinese.csv": table(header=("题目", "算式", "答案（必填）")),
    "title.csv": "三年级, 第二单元,,\n\n" + table(end="\n,,\n\n"),
    "title-like-a-column.csv": "应用题（三年级）\n" + table(";"),
    "fenced.csv": f"```csv\n{table()}```\n",
    "fenced.json": f"```json\n{json.dumps(ROWS)}\n```",
    "fenced.jsonl": f"```\n{LINES}```\n",
    "lines.jsonl": "\ufeff\n" + LINES.replace("\n", "\r\n\r\n"),
    "lines.json": LINES,
    "list.json": json.dumps(ROWS, indent=1),
    "list.jsonl": json.dumps(ROWS),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}),
    "columns.json": pandas.DataFrame(ROWS).to_json(),
    "back-to-back.json": "\n".join(json.dumps(row, indent=4) for row in ROWS).replace("question", "original_text"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_every_way_of_saving_gives_the_same_rows(name, tmp_path):
    (tmp_path / name).write_bytes(TEXTS[name].encode())
    assert read(tmp_path / name) == EXPECTED


def test_binary_formats_and_data_sets(tmp_path):
    frame, data = pandas.DataFrame(ROWS), datasets.Dataset.from_list(ROWS)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", startrow=2, startcol=1)
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(LINES.encode()))
    data.save_to_disk(tmp_path / "one")
    datasets.DatasetDict(train=data.select([0]), test=data).save_to_disk(tmp_path / "two")
    for source in (frame, data, *(f"{tmp_path}/{n}" for n in ("a.parquet", "a.xlsx", "a.jsonl.gz", "one", "two:test"))):
        assert read(source) == EXPECTED
    assert [row.number for row in read_rows(tmp_path / "a.xlsx")] == [4, 5]
    with pytest.raises(ValueError, match="name one of its splits .train, test."):
        read(tmp_path / "two")


def test_plain_text_and_a_single_column_keep_their_commas(tmp_path):
    questions = [row["question"] for row in ROWS]
    for name in ("a.txt", "a.csv"):
        (tmp_path / name).write_text("题目\n" + "\n\n".join(questions), "utf-8")
        assert [row[::2][:2] for row in read_rows(tmp_path / name)] == [(2, questions[0]), (4, questions[1])]


def test_columns_can_be_mapped_and_a_missing_one_is_named(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(table(header=("Aufgabe", "Rechnung", "answer")), "utf-8")
    assert read(path, columns="question=aufgabe, equation=Rechnung") == EXPECTED
    with pytest.raises(ValueError, match="found 'Aufgabe', 'Rechnung', 'answer'.*--columns question=NAME"):
        read(path)
    with pytest.raises(ValueError, match="no column 'Formel'"):
        read(path, columns="question=Aufgabe,equation=Formel")
    with pytest.raises(ValueError, match="no column of equations"):
        read_solved_problems(path, [], "question=Aufgabe")
    with pytest.raises(ValueError, match="--columns names"):
        read(path, columns="Aufgabe")


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_another_encoding_is_named_not_guessed(encoding, tmp_path):
    (tmp_path / "a.csv").write_text(table(), encoding)
    with pytest.raises(ValueError, match=f"a.csv: it is not UTF-8.*--encoding {encoding}"):
        read(tmp_path / "a.csv")
    assert read(tmp_path / "a.csv", encoding=encoding) == EXPECTED
    with pytest.raises(ValueError, match="not a text encoding"):
        read(tmp_path / "a.csv", encoding="chinese-excel")


def test_a_bad_row_costs_no_other_row(tmp_path):
    header, first, second = table().splitlines(keepends=True)
    (tmp_path / "a.csv").write_text(f'{header}"没有结尾,1+1,2\n{first}太,多,的,格\n,1+1,2\n只有题目\n{second}', "utf-8")
    skipped = []
    assert [problem.id for problem in read_solved_problems(tmp_path / "a.csv", skipped)] == ["3", "7"]
    causes = ["row 2: its double quotes", "row 4: it has 4 cells", "row 5: it has no q", "row 6: it has no e"]
    assert [cause[: len(start)] for cause, start in zip(skipped, causes, strict=True)] == causes

    (tmp_path / "a.jsonl").write_text('{"question": \n7\n{"question": ["a", "b"]}\n{"question": ""}\n' + LINES, "utf-8")
    rows = read(tmp_path / "a.jsonl")
    assert rows[4:] == EXPECTED
    assert all(word in row for word, row in zip(["JSON", "it is 7", "a list", "no question"], rows, strict=False))


def test_spreadsheet_cells_are_read_as_they_were_typed(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["说明"])
    sheet = book.create_sheet()
    for answer in ("答案", 42, 0.00001, 0.1 + 0.2, datetime.date(2027, 5, 8)):
        sheet.append(["题目" if answer == "答案" else "有3个", answer])
    book.save(tmp_path / "a.xlsx")
    *good, date = read_rows(tmp_path / "a.xlsx", need=["answer"])
    assert [row.answer for row in good] == ["42", "0.00001", "0.3"]
    assert "format the column as text" in date.error
    assert not any(row.error for row in read_rows(tmp_path / "a.xlsx"))  # solving does not need the answer
    assert read([{"question": "有3个", "answer": "#DIV/0!"}]) == ["the answer is the spreadsheet error #DIV/0!"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "question,answer\n", "holds no problems"),
        ("a.csv", "", "holds no problems"),
        ("a.txt", "", "holds no problems"),
        ("a.json", '[{"question": "a"}, {"question" "b"}]', "item 2 is not valid JSON"),
        ("a.json", '[{"question": "a"}, ', "cut short"),
        ("a.jsonl", '{"frage": "a"}', "found 'frage'"),
        ("a.xlsx", "question", "not a workbook"),
        ("a.parquet", "question", "Parquet"),
        ("a.csv.gz", "question", "gzip"),
        ("a.docx", "question", "cannot be read; use .csv"),
    ],
)
def test_a_bad_file_gets_one_message(name, content, cause, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["big.csv", "big.json", "big.jsonl"])
def test_a_large_file_is_streamed(name, tmp_path):
    row = {"question": "有3个" + "苹果" * 200}
    texts = {".csv": "question\n" + f"{row['question']}\n" * 3000, ".json": json.dumps([row] * 3000)}
    path = tmp_path / name
    path.write_text(texts.get(path.suffix, f"{json.dumps(row)}\n" * 3000), "utf-8")
    tracemalloc.start()
    count = sum(found.question == row["question"] for found in read_rows(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 3000
    assert peak < path.stat().st_size / 4


def test_a_table_splits_at_its_delimiter_not_inside_its_amounts(tmp_path):
    cells = [["", "2015"], ["Revenue, net", "1,250,000"]]
    assert split_table(',2015\r\n"Revenue, net","1,250,000"') == cells
    for delimiter in "\t;":
        assert split_table("\n".join(map(delimiter.join, cells))) == cells
    pandas.DataFrame(cells).to_excel(tmp_path / "a.xlsx", header=False, index=False)
    assert read_table(tmp_path / "a.xlsx") == cells
