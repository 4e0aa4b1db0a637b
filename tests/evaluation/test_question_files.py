from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest
from openpyxl import Workbook

from erp_ai.errors import Fixable
from erp_ai.evaluation.questions import read, select
from erp_ai.evaluation.values import typed

CLEAN = 'question,values\nWhat does Müller owe?,1234.50\n"Top two, please","Lefèvre | 10\nKöln | 5"\n'
EXPECTED = [
    ("What does Müller owe?", ([[Decimal("1234.5")]],)),
    ("Top two, please", ([["lefèvre", 10], ["köln", 5]],)),
]


def cases(tmp_path, content):
    path = tmp_path / "questions.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read(path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\xa0"),
        "Our questions,\n,\n" + CLEAN.replace("question,values", " Question , Expected Answer ") + ",\n\n",
        'sep=;\nquestion;values;note\nWhat does Müller owe?;1.234,50 €;x\nTop two, please;"Lefèvre | 10\nKöln | 5"',
        'question\tvalues\nWhat does Müller owe?\t$1,234.50\nTop two, please\t"Lefèvre | 10\nKöln | 5"',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    assert [(case.question, case.gold) for case in cases(tmp_path, content)] == EXPECTED


def test_a_workbook_is_read_from_whichever_sheet_has_questions(tmp_path):
    book = Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in [["Title"], [], ["ID", "Question", "Answer"], [7, "A?", 1.234], [8, "B?", datetime(2027, 1, 2)]]:
        sheet.append(row)
    sheet.append([9, "Margin?", 0.125])
    sheet["C6"].number_format = "0.0%"
    book.save(tmp_path / "questions.xlsx")
    assert {case.id: case.gold[0][0][0] for case in read(tmp_path / "questions.xlsx")} == {
        "7": Decimal("1.234"),
        "8": "2027-01-02",
        "9": Decimal("12.5"),
    }


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("(1,234.50)", Decimal("-1234.5")),
        ("1 234,50-", Decimal("-1234.5")),
        ("12,34,567", 1234567),
        ("1,234", 1234),
        ("12.5 %", Decimal("12.5")),
        ("2026", 2026),
        ("1.234567e+04", Decimal("12345.67")),
        ("-1,25E-03", Decimal("-0.00125")),
        ("1E5", "1e5"),
        ("#1", "#1"),
        ("Nan", "nan"),
        ("25/12/2026", "2026-12-25"),
        ("2026-01-02", "2026-01-02"),
        ("02.01.2026", "2026-01-02"),
        ("Jan 2, 2026", "2026-01-02"),
        ("March 2026", "2026-03-01"),
        ("2026-2027", "2026-2027"),
        ("PROJ-0001", "proj-0001"),
    ],
)
def test_typed_values_mean_what_they_say(text, value):
    assert typed(text, decimal_point=True) == value


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("question;values\nA?;1.234", "Row 2: 1.234 can be two numbers"),
        ("question,values\nA?,01/02/2026", "Row 2: 01/02/2026 can be two dates"),
        ("question,values\nA?,1,234.50", "Row 2 has more cells"),
        ("question,values\nA?,1.23457E+11", r"Row 2: 1.23457E\+11 may have lost its last digits"),
        ("question,values\nA?,#DIV/0!", "Row 2: #DIV/0! is a spreadsheet's error"),
        ("question,values\nA?,Ada | #N/A", "Row 2: #N/A is a spreadsheet's error"),
        ("question,values\nA?,", "Row 2: give sql or values"),
        ("question,expect\nA?,maybe", "Row 2: expect is"),
        ("id,question,values\n1,A?,1\n1,B?,2", "Row 3: the id 1 is taken"),
        ("question,values,conversation,user\nA?,1,c,x\nB?,1,c,y", "Row 3: a conversation has one user"),
        ('question,values\n"A?,1\nB?,2', "Row 2"),
        ("frage,antwort\nA?,1", "no header row"),
        ("", "no header row"),
        (b"PK\x03\x04 cut short", "not a CSV or .xlsx file"),
    ],
)
def test_a_faulty_or_ambiguous_file_names_the_cause(tmp_path, content, cause):
    with pytest.raises(Fixable, match=cause):
        cases(tmp_path, content)


def test_choosing_a_follow_up_brings_its_conversation(tmp_path):
    found = cases(tmp_path, "question,values,conversation,tags\nA?,1,c,\nB?,1,c,hard\nC?,1,,\n")
    assert [case.question for case in select(found, ["hard"])] == ["A?", "B?"]
    assert select(found, ["Hard, 3"]) == found
    with pytest.raises(Fixable, match="easy"):
        select(found, ["easy"])


def test_utf8_with_few_accents_is_not_read_as_windows_1252():
    path = Path(__file__).parents[2] / "benchmarks/questions/tuning-2.csv"
    assert "lefèvre" in repr(read(path)).lower()
