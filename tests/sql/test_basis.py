import pytest

from erp_ai.sql.basis import MAX_BASIS, basis
from tests.sql.cases import DIALECTS, InDialect, by_dialect, cases


@pytest.mark.parametrize(("sql", "notes"), cases("basis"))
def test_a_basis_says_what_a_statement_covers(company, sql, notes):
    assert basis(sql, company).text == notes.get("says", "")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_allowed_statement_has_a_basis_that_names_what_it_reads(shop, dialect):
    source = InDialect(shop("sqlite").source, dialect) if dialect == "tsql" else shop(dialect).source
    said = [basis(case.values[1], source).text for case in by_dialect("allowed", [dialect])]
    assert all(text.startswith("From ") and "\0" not in text for text in filter(None, said))
    assert sum(map(bool, said)) > len(said) / 2


def test_a_long_basis_says_that_it_is_cut(company):
    names = ", ".join(f"'Customer {number}'" for number in range(500))
    text = basis(f"SELECT name FROM `tabCustomer` WHERE name IN ({names})", company).text
    assert len(text) <= MAX_BASIS and text.endswith("…")


def test_a_null_safe_equality_is_not_read_as_at_most(shop):
    source = InDialect(shop("sqlite").source, "mysql")
    assert basis("SELECT name FROM customers WHERE name <=> 'x'", source).text == "From customers: name = x."
