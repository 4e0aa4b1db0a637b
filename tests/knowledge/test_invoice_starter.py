"""What the shipped question "Has X been paid?" shows, on the SQLite sample."""

import pytest

from tests.knowledge.test_verified_questions import answer


def get_cells(company, invoice):
    """Return the answer's one row, by column heading."""
    lines = answer(company, f"Has {invoice} been paid?").markdown.splitlines()
    headings, _, cells = ([cell.strip() for cell in line.split("|")] for line in lines if line.startswith("|"))
    return dict(zip(headings, cells, strict=True))


def test_an_unpaid_foreign_invoice_shows_its_total_in_the_currency_of_its_balance(company):
    name, total, base_total = company.query(
        "SELECT name, grand_total, base_grand_total FROM `tabSales Invoice` "
        "WHERE currency = 'CAD' AND status = 'Unpaid'"
    ).rows[0]
    cells = get_cells(company, name)
    assert cells["Total (CAD)"] == f"{total:,.2f}"
    assert cells["Outstanding amount (USD)"] == cells["Total in company currency (USD)"] == f"{base_total:,.2f}"


@pytest.mark.parametrize("doctype", ["Sales Invoice", "Purchase Invoice"])
@pytest.mark.parametrize("status", ["Draft", "Cancelled"])
def test_an_invoice_that_is_not_submitted_has_nothing_outstanding(company, doctype, status):
    cells = get_cells(company, company.query(f"SELECT name FROM `tab{doctype}` WHERE status = '{status}'").rows[0][0])
    assert cells["Status"] == status
    assert [cell for heading, cell in cells.items() if heading.startswith(("Outstanding", "Due"))] == ["", ""]
