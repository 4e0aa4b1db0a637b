"""On seeded random joins, a sum that the review lets through is checked against the rows that it really adds up."""

import random
from collections import Counter

from erp_ai.sql.review import review

STATEMENTS = 300
PER_INVOICE = "SELECT parent AS name, COUNT(*) AS lines FROM `Sales Invoice Item` WHERE docstatus = 1 GROUP BY parent"
# Each alias: its table, how it joins, conditions on it, and columns to group by.
JOINS = {
    "i": (
        "`Sales Invoice Item`",
        "i.parent = si.name",
        ["i.idx = 1", "i.item_code = 'OIL'"],
        ["i.item_code", "i.name"],
    ),
    "t": ("`Sales Team`", "t.parent = si.name", ["t.idx = 2", "t.parenttype = 'Sales Invoice'"], ["t.sales_person"]),
    "c": ("Customer", "c.name = si.customer", ["c.name = 'Harbor Wheels'", "c.territory = 'West'"], ["c.name"]),
    "o": ("Company", "o.name = si.company", ["o.name = 'Larkspur Cycles'", "o.default_currency = 'EUR'"], ["o.name"]),
    "g": (
        "`GL Entry`",
        "g.voucher_no = si.name",
        ["g.account = 'Sales - LC'", "g.company = si.company"],
        ["g.company"],
    ),
    "r": (
        "`Sales Invoice`",
        "r.return_against = si.name",
        ["r.company = si.company", "r.currency = 'USD'"],
        ["r.name"],
    ),
    "p": (f"({PER_INVOICE})", "p.name = si.name", ["p.lines = 1", "p.lines > 1"], ["p.lines", "p.name"]),
    "q": (f"({PER_INVOICE}, item_code)", "q.name = si.name", ["q.lines = 1", "q.name = 'x'"], ["q.lines"]),
}
OWN_CONDITIONS = ["si.company = 'Larkspur Europe'", "si.currency = 'USD'", "si.company IN ('Larkspur Cycles')"]
OWN_KEYS = ["si.company", "si.currency", "si.customer", "si.name"]
COMPANYS = "CASE si.company WHEN 'Larkspur Europe' THEN 'EUR' WHEN 'Larkspur Cycles' THEN 'USD' END"
AMOUNTS = {"si.base_net_total": COMPANYS, "si.grand_total": "si.currency", "i.base_net_amount": COMPANYS}


def generated(pick):
    """What to sum, the rest of the statement, and what to group by."""
    aliases = pick.sample(list(JOINS), pick.randint(1, 2))
    invoices = pick.choice(["`Sales Invoice`"] * 3 + ["(SELECT * FROM `Sales Invoice`)"])
    text, filters, keys = f"FROM {invoices} si", ["si.name IS NOT NULL"], list(OWN_KEYS)
    status = pick.choice([*aliases, *["WHERE"] * 8])  # where the drafts are left out, or seem to be
    for alias in aliases:
        table, link, conditions, columns = JOINS[alias]
        on = [link, *pick.sample(conditions * 2 + OWN_CONDITIONS, pick.choice([0, 1, 1]))]
        on += ["si.docstatus = 1"] * (status == alias)
        text += f" {pick.choice(['', 'LEFT ', 'LEFT ', 'RIGHT '])}JOIN {table} {alias} ON {' AND '.join(on)}"
        filters += pick.sample([*conditions, f"{alias}.name IS NULL"], pick.random() < 0.4)
        keys += columns * 2
    filters += pick.sample(OWN_CONDITIONS, pick.random() < 0.2) + ["si.docstatus = 1"] * (status == "WHERE")
    amount = pick.choice([name for name in AMOUNTS if name.partition(".")[0] in ("si", *aliases)])
    return amount, f"{text} WHERE {' AND '.join(filters)}", pick.sample(keys, pick.choice([0, 1, 1]))


def test_a_sum_that_passes_adds_each_row_once_and_in_the_currency_that_it_states(company):
    pick, seen, faults = random.Random(1), Counter(), []
    for _ in range(STATEMENTS):
        amount, rest, keys = generated(pick)
        summed = pick.random() < 0.7  # or the rows are listed, and only we add them up
        sql = f"SELECT {', '.join([f'SUM({amount}) AS x' if summed else f'{amount} AS x', *keys])} {rest}"
        sql += "".join(f" GROUP BY {key}" for key in keys if summed)
        if review(sql, company):
            seen["sent back"] += 1
            continue
        result = company.query(sql)
        parts = ", ".join([f"{amount.partition('.')[0]}.name", AMOUNTS[amount], *keys])
        added = company.query(f"SELECT {parts} {rest} AND {amount} IS NOT NULL").rows
        drafts = f"si.docstatus <> 1 AND {amount} IS NOT NULL"
        names, codes = [row[0] for row in added], {row[1] for row in added}
        groups = {tuple(row[2:]) for row in added}
        stated, totalled = result.fields[0].currency, "x" in result.totals
        seen.update({"passed": 1, "stated": bool(stated), "totalled": totalled})
        checks = {
            "repeats a row": summed and len(set(map(tuple, added))) < len(added),
            "mixes currencies": summed and len({tuple(row[1:]) for row in added}) > len(groups),
            "adds drafts": (summed or totalled) and bool(company.query(f"SELECT 1 {rest} AND {drafts}").rows),
            "states another currency": bool(stated and codes - {stated}),
            "has a false total": totalled and (len(codes) > 1 or len(set(names)) < len(names)),
        }
        faults += [f"{fault}: {sql}" for fault, found in checks.items() if found]
    assert faults == []
    assert len(+seen) == 4
