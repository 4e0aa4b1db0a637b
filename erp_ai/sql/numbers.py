"""T-SQL's usual table of numbers, without reading the system database that it lives in.

FROM master..spt_values WHERE type = 'P'
FROM (SELECT <0 to 2047> AS number, 'P' AS type ...) AS spt_values WHERE type = 'P'
"""

from sqlglot import exp, parse_one

_SIXTY_FOUR = ", ".join(f"({number})" for number in range(64))
_NUMBERS = f"""
    SELECT high.n * 64 + low.n AS number, 'P' AS type
    FROM (VALUES {_SIXTY_FOUR}) AS high (n) CROSS JOIN (VALUES {_SIXTY_FOUR}) AS low (n) WHERE high.n < 32
"""


def stand_in(tree: exp.Query, dialect: str) -> None:
    if dialect != "tsql":
        return
    for table in list(tree.find_all(exp.Table)):
        names = [part.name.lower() for part in table.parts if part.name]
        if names in (["master", "spt_values"], ["master", "dbo", "spt_values"]):
            alias = table.args.get("alias") or exp.TableAlias(this=table.this)
            table.replace(exp.Subquery(this=parse_one(_NUMBERS, "tsql"), alias=alias, joins=table.args.get("joins")))
