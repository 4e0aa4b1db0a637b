import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal

import pytest
from sqlalchemy import Engine, event

from erp_ai.database import open_database
from erp_ai.database.connection import Connection
from erp_ai.errors import Fixable
from erp_ai.results import MAX_BYTES, MAX_ROWS
from tests.harness.service import HOST, free_port, wait_until
from tests.sql.cases import SERVERS

each_server = pytest.mark.parametrize("dialect", SERVERS)
COUNTING = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) "
RUNNING = {
    "mysql": "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'WITH RECURSIVE%'",
    "postgres": "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'FETCH%'",
}


@each_server
def test_a_table_is_described_with_its_kinds_key_and_links(shop, dialect):
    source = shop(dialect).source
    assert [entry.name for entry in source.tables()] == ["customers", "orders", "regions", "staff"]
    orders = source.describe("ORDERS")
    assert [field.kind for field in orders.fields] == ["integer", "integer", "date", "number", "text", "text"]
    customer = orders.get("customer_id")
    assert (orders.primary_key, customer.link, customer.link_key) == (("id",), "customers", "id")
    assert source.query("SELECT * FROM customers").columns == ["id", "name", "region"]


@each_server
def test_the_connection_itself_cannot_write(shop, dialect):
    connection = Connection(shop(dialect).url, 5)
    with closing(connection), pytest.raises(Fixable, match=r"(?i)read.?only"), connection.open() as opened:
        opened.exec_driver_sql("DELETE FROM staff")


@each_server
def test_the_time_limit_stops_the_statement_on_the_server(shop, dialect):
    with closing(open_database(shop(dialect).url, time_limit=2)) as source:
        with pytest.raises(Fixable, match=r"time limit of 2 seconds"):
            source.query(COUNTING.format(900) + "SELECT SUM(a.i * b.i % (c.i + d.i)) FROM n a, n b, n c, n d")
        if dialect in RUNNING:
            wait_until(lambda: not shop(dialect).directly(RUNNING[dialect]), "the statement to end")
        assert source.query("SELECT COUNT(*) FROM staff").rows == [[3]]


@each_server
def test_rows_past_the_cap_are_cut_and_not_totalled(shop, dialect):
    query = shop(dialect).source.query
    counts = COUNTING + "SELECT COUNT(*) AS x FROM n a, n b GROUP BY a.i, b.i LIMIT 9999999"
    assert query(counts.format(3)).totals == {"x": 9}
    result = query(counts.format(400))
    assert (len(result.rows), result.truncated, result.totals) == (MAX_ROWS, True, {})


@each_server
def test_bytes_past_the_cap_are_cut(shop, dialect):
    source = shop(dialect).source
    result = source.query(COUNTING.format(600) + f"SELECT '{'é' * 20_000}' AS text FROM n")
    assert result.truncated
    assert 0.9 * MAX_BYTES < len(result.dumps().encode()) < 1.01 * MAX_BYTES
    assert not source.query("SELECT 1").truncated


@each_server
def test_a_long_recursion_is_not_cut_silently(shop, dialect):
    assert shop(dialect).source.query(COUNTING.format(3000) + "SELECT COUNT(*) FROM n").rows == [[3000]]


@each_server
def test_threads_can_share_a_database(shop, dialect):
    with closing(open_database(shop(dialect).url)) as source, ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda n: source.query(f"SELECT COUNT(*) + {n} FROM orders").rows[0][0], range(40))
        assert list(found) == list(range(5, 45))


@each_server
def test_only_allowed_tables_can_be_seen_read_or_linked_to(shop, dialect):
    with closing(open_database(shop(dialect).url, tables=["Orders"])) as source:
        assert [entry.name for entry in source.tables()] == ["orders"]
        assert not source.describe("orders").get("customer_id").link
        with pytest.raises(Fixable, match="no table customers"):
            source.query("SELECT id FROM orders WHERE customer_id IN (SELECT id FROM customers)")
        assert source.stamp(["orders"]) == shop(dialect).source.stamp(["orders"])
        assert source.stamp(["customers"]) != shop(dialect).source.stamp(["customers"])
    with pytest.raises(Fixable, match="'odrers'"):
        open_database(shop(dialect).url, tables=["odrers"])


def test_postgresql_comments_enums_views_and_schemas(postgres):
    postgres.execute("CREATE DATABASE mill")
    postgres.execute(
        """CREATE TYPE grade AS ENUM ('A', 'B'); CREATE TABLE "Lots" ("LotNo" int, grade grade, tags text[], raw bytea);
        COMMENT ON TABLE "Lots" IS 'Milled lots'; COMMENT ON COLUMN "Lots".grade IS 'By the lab';
        INSERT INTO "Lots" VALUES (7, 'A', '{x}', 'y'); CREATE VIEW good AS SELECT "LotNo" FROM "Lots";
        CREATE SCHEMA hr; CREATE TABLE hr.pay AS SELECT 5 AS salary""",
        "mill",
    )
    with closing(open_database(f"{postgres.url}/mill")) as source:
        lots = source.describe("lots")
        assert (lots.description, lots.fields[1].description, lots.fields[1].options) == (
            "Milled lots",
            "By the lab",
            ("A", "B"),
        )
        assert source.query("SELECT lotno, grade, raw FROM lots JOIN good USING (lotno)").rows == [[7, "A", "y"]]
        with pytest.raises(Fixable, match="Other schemas"):
            source.query("SELECT * FROM hr.pay")
    with closing(open_database(f"{postgres.url}/mill", tables=["hr.*"])) as source:
        assert source.query("SELECT pay.salary FROM hr.pay").rows == [[5]]


@pytest.mark.parametrize("dialect", ["mysql", "postgres"])
def test_no_error_shows_the_password(shop, dialect):
    scheme, rest = shop(dialect).url.split("://")
    user, place = rest.partition(":")[0], rest.partition("@")[2]
    for url in (
        f"{scheme}://{user}:hunter2@{place}",
        f"{scheme}://{user}:hunter2@{HOST}:{free_port()}/shop",
        f"{scheme}://{user}:x@hunter2@{place}",
        f"{scheme}://{user}:hunter2",
        f"{scheme}+nodriver://{user}:hunter2@{place}",
        f"{scheme}:/{user}:hunter2@{place}",
        f"oracle://{user}:hunter2@{place}",
    ):
        with pytest.raises(Fixable) as failure:
            open_database(url)
        assert "hunter2" not in str(failure.value)


def test_a_missing_or_foreign_file_is_an_error_and_is_left_alone(tmp_path):
    for url in (tmp_path / "none.db", f"sqlite:///{tmp_path}/none.db", tmp_path):
        with pytest.raises(Fixable, match="no SQLite file"):
            open_database(url)
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "sales.csv").write_text("customer,total\n" * 100)
    with pytest.raises(Fixable, match="not a database"):
        open_database(tmp_path / "sales.csv")


def test_a_sqlite_file_may_have_any_name_and_any_values(sqlite_file):
    script = """CREATE TABLE "a ""b"".c" ("x y", d DATE, n REAL);
        INSERT INTO "a ""b"".c" VALUES (CAST(X'E9' AS TEXT), 'soon', 9e999), (2, '2026-01-01', 0.1)"""
    result = open_database(sqlite_file(script, "50% #1 é?.db")).query('SELECT * FROM "a ""b"".c"')
    assert result.rows == [["\ufffd", "soon", None], [2, "2026-01-01", Decimal("0.1")]]


def test_sqlite_adds_decimals_without_drift(sqlite_file):
    rows = f"INSERT INTO t {COUNTING.format(20_000)} SELECT 1234.57, 1234.56 FROM n"
    source = open_database(sqlite_file(f"CREATE TABLE t (debit DECIMAL(9, 2), credit DECIMAL(9, 2)); {rows}"))
    sql = "SELECT SUM(debit), SUM(debit - credit), SUM(debit) - SUM(credit) FROM t"
    assert source.query(sql).rows == [[24_691_400, 200, 200]]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("TOTAL(amount)", "0.1"),
        ("TOTAL(amount) FILTER (WHERE amount > 500)", "0"),
        ("TOTAL(amount) FILTER (WHERE amount < 0) / 8", "-12.5"),
        ("AVG(amount)", "0.05"),
        ("AVG(amount) FILTER (WHERE amount IS NULL)", None),
        *[("TOTAL(amount) OVER ()", "0.1"), ("AVG(amount) OVER ()", "0.05")] * (sys.version_info >= (3, 11)),
    ],
)
def test_sqlite_totals_and_averages_do_not_drift_either(sqlite_file, expression, expected):
    path = sqlite_file("CREATE TABLE t (amount DECIMAL(9, 2)); INSERT INTO t VALUES (100.10), (-100), (NULL)")
    assert open_database(path).query(f"SELECT {expression} FROM t").rows[0] == [expected and Decimal(expected)]


def test_a_query_reflects_only_its_own_tables_out_of_a_thousand(sqlite_file):
    path = sqlite_file(";".join(f"CREATE TABLE t{n} (id INTEGER PRIMARY KEY, x TEXT)" for n in range(1000)))
    asked = []

    def note(connection, cursor, statement, *_):
        asked.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        source = open_database(path)
        assert (len(source.tables()), source.query("SELECT x FROM t999").rows) == (1000, [])
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert len(asked) < 20


def test_a_copy_of_erpnext_reads_as_doctypes(company):
    invoice, item = company.describe("tabsales invoice"), company.describe("Sales Invoice Item")
    assert (invoice.name, invoice.sql_name, invoice.title_field) == (
        "Sales Invoice",
        "tabSales Invoice",
        "customer_name",
    )
    assert (invoice.children["items"], item.parents) == ("Sales Invoice Item", ("Sales Invoice",))
    assert invoice.submittable and company.describe("Territory").tree and not company.describe("Customer").submittable
    money = {field.name: field.currency_by for field in item.fields if field.kind == "money"}
    assert money.items() >= {("amount", "currency"), ("base_amount", ""), ("incoming_rate", "")}
    assert "qty" not in money
    assert {entry.name: entry.kind for entry in company.tables()}["Sales Team"] == "child"
    assert [each.currency for each in company.profile().companies] == ["USD", "EUR"]


def test_a_sites_own_database_is_read_by_its_docfields(sqlite_file):
    source = open_database(
        sqlite_file("""
        CREATE TABLE tabDocField (parent, fieldname, fieldtype, options);
        CREATE TABLE tabTrip (name TEXT, docstatus INT, amended_from TEXT, fare REAL, paid_in TEXT, mode TEXT);
        CREATE TABLE tabLeg (name TEXT, parent TEXT, docstatus INT, next TEXT); CREATE TABLE __Auth (name TEXT);
        INSERT INTO tabDocField VALUES ('Trip', 'fare', 'Currency', 'paid_in'), ('Trip', 'legs', 'Table', 'Leg'),
            ('Trip', 'mode', 'Select', 'Air' || CHAR(10) || 'Rail'), ('Leg', 'next', 'Link', 'Trip')""")
    )
    trip, leg = source.describe("Trip"), source.describe("Leg")
    assert (trip.children, trip.get("fare").currency_by, trip.get("mode").options) == (
        {"legs": "Leg"},
        "paid_in",
        ("Air", "Rail"),
    )
    assert (leg.submittable, leg.get("next").link, leg.get("parent").link) == (True, "Trip", "Trip")
    with pytest.raises(Fixable, match="no table"):
        source.query("SELECT * FROM __Auth")
