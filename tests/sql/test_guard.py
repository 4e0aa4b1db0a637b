import random
import re

import pytest
from sqlglot import Dialect, exp

from erp_ai.errors import Fixable
from erp_ai.results import to_wire
from erp_ai.sql.pipeline import prepare
from erp_ai.sql.review import review
from tests.sql.cases import DIALECTS, SERVERS, InDialect, by_dialect, read


def plain(rows):
    return [[to_wire(int(value) if isinstance(value, bool) else value) for value in row] for row in rows]


def as_text(rows):
    return [[value if value is None else str(value) for value in row] for row in plain(rows)]


@pytest.mark.parametrize(("dialect", "sql", "notes"), by_dialect("allowed", SERVERS))
def test_an_analysts_statement_returns_what_it_does_when_run_directly(shop, dialect, sql, notes):
    expected = shop(dialect).directly(sql)
    assert expected
    assert as_text(shop(dialect).source.query(sql).rows) == as_text(expected)
    assert review(sql, shop(dialect).source) == []


@pytest.mark.parametrize(("dialect", "sql", "notes"), by_dialect("allowed", ["tsql"]))
def test_tsql_keeps_every_call_and_text_as_written(shop, dialect, sql, notes):
    written = prepare(sql, InDialect(shop("sqlite").source, dialect)).text()
    kept = r"'(?:[^']|'')*'|\b(?:DATE\w+\(\w+|FORMAT|CONVERT|ISNULL|EOMONTH|GETDATE|TOP \d+|CROSS APPLY)"
    assert set(re.findall(kept, written.upper())) == set(re.findall(kept, sql.upper()))


@pytest.mark.parametrize(("dialect", "sql", "notes"), by_dialect("refused", DIALECTS))
def test_anything_else_is_refused_before_it_reaches_the_database(shop, dialect, sql, notes):
    with pytest.raises(Fixable) as refusal:
        prepare(sql, InDialect(shop("sqlite").source, dialect))
    assert notes.get("says", "") in str(refusal.value)


def _doubling(times):
    steps = (f"c{n + 1} AS (SELECT a.id FROM c{n} a JOIN c{n} b ON a.id = b.id)" for n in range(times))
    return f"WITH c0 AS (SELECT id FROM staff), {', '.join(steps)} SELECT * FROM c{times}"


OVERSIZED = {
    "long": "SELECT " + "1, " * 1_000_000 + "1",
    "brackets": "SELECT " + "(" * 5_000 + "1" + ")" * 5_000,
    "subqueries": "SELECT * FROM " + "(SELECT * FROM " * 500 + "staff" + ") x" * 500,
    "cases": "SELECT " + "CASE WHEN 1 = 1 THEN " * 500 + "1" + " END" * 500,
    "negations": "SELECT " + "NOT " * 5_000 + "1",
    "chain": "SELECT " + "1 + " * 10_000 + "1",
    "unions": " UNION ".join(["SELECT 1"] * 3_000),
    "joins without conditions": "SELECT 1 FROM staff " + " ".join(f"JOIN staff s{n}" for n in range(300)),
    "doubling CTEs": _doubling(40),
    "stars": "SELECT " + "*, " * 10_000 + "* FROM orders",
    "nul": "SELECT '\0'",
}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("shape", OVERSIZED)
def test_oversized_input_is_refused(shop, dialect, shape):
    with pytest.raises(Fixable, match=r"longer than|too deeply|too many|more than|not text"):
        prepare(OVERSIZED[shape], InDialect(shop("sqlite").source, dialect))


@pytest.mark.parametrize("dialect", SERVERS)
def test_large_but_ordinary_statements_run(shop, dialect):
    query = shop(dialect).source.query
    assert len(query(f"SELECT id FROM orders WHERE id IN ({', '.join(map(str, range(5_000)))})").rows) == 5
    assert len(query(f"SELECT id FROM orders WHERE {' OR '.join(f'id = {n}' for n in range(150))}").rows) == 5
    assert len(query(" UNION ALL ".join(f"SELECT {n}" for n in range(120))).rows) == 120
    assert query("SELECT " + "COALESCE(" * 20 + "id" + ", 0)" * 20 + " FROM staff WHERE id = 2").rows == [[2]]


def test_integer_division_never_rounds_up(shop):
    try:
        assert shop("mysql").source.query("SELECT 20 DIV 7").rows == [[2]]
    except Fixable as refusal:  # with an older sqlglot
        assert "TRUNCATE" in str(refusal)


def test_a_cte_cannot_stand_in_for_a_table_in_sql_added_later(shop):
    text = prepare(
        "WITH staff AS (SELECT 1 AS id) SELECT /*+ hint */ id FROM staff -- note", shop("sqlite").source
    ).text()
    assert text == 'WITH "staff#1" AS (SELECT 1 AS "id") SELECT "staff"."id" AS "id" FROM "staff#1" AS "staff"'


@pytest.mark.parametrize("dialect", SERVERS)
def test_columns_are_named_as_their_author_expects_and_uniquely(shop, dialect):
    sql = "SELECT o.id, c.ID, COUNT(*), SUM(amount) AS Total FROM orders o, customers c GROUP BY o.id, c.id"
    computed = ["count", "total"] if dialect == "postgres" else ["COUNT(*)", "Total"]
    assert shop(dialect).source.query(sql).columns == ["id", "id_2", *computed]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_quoted_text_stays_quoted_wherever_it_is_put(shop, dialect):
    source, grammar = InDialect(shop("sqlite").source, dialect), Dialect.get_or_raise(dialect)
    awkward = "a' \" ` ] \\ , marker"
    quotings = [exp.Literal.string(awkward).sql(dialect), exp.to_identifier(awkward, quoted=True).sql(dialect)]
    seen, kept = set(), 0
    for sql, notes in read("allowed"):
        tokens = grammar.tokenize(sql) if dialect in notes.get("only", dialect) else []
        for before, token, after in zip(tokens, tokens[1:], tokens[2:]):  # noqa: B905
            place = (before.text if before.text.isupper() else before.token_type, after.token_type)
            if place in seen or not re.match(r"[\w']", sql[token.start]):
                continue
            seen.add(place)
            for quoting in quotings:
                try:
                    text = prepare(sql[: token.start] + quoting + sql[token.end + 1 :], source).text()
                except Fixable:
                    continue
                holders = [each for each in grammar.tokenize(text) if "marker" in each.text.lower()]
                assert {each.token_type.name for each in holders} <= {"STRING", "NATIONAL_STRING", "IDENTIFIER"}, text
                kept += bool(holders)
    assert kept > 15


@pytest.mark.parametrize("dialect", SERVERS)
def test_a_garbled_statement_runs_or_gets_a_message(shop, dialect):
    chance, source = random.Random(7), shop(dialect).source
    statements = [re.findall(r"'[^']*'|\w+|\S", sql) for sql, _ in read("allowed") if "RECURSIVE" not in sql]
    statements = [words for words in statements if words[1] != "n"]
    ran = 0
    for _ in range(300):
        words = list(chance.choice(statements))
        start = chance.randrange(len(words))
        other = chance.choice(statements)
        taken = chance.randrange(len(other))
        words[start : start + chance.randrange(3)] = other[taken : taken + chance.randrange(3)]
        sql = re.sub(r"([|:<>!-]) (?=[|:=>-])", r"\1", " ".join(words))
        try:
            review(sql, source)
            source.query(sql)
            ran += 1
        except Fixable:
            pass
        except Exception as error:
            raise AssertionError(sql) from error
    assert 20 < ran < 280
