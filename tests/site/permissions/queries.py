"""Seeded statements about the probe doctypes. Many are built to fail, or not, according to one row's values.

Each has one right answer: a LIMIT always follows a total order, and nothing adds up floats.
"""

import random

from tests.site.permissions.world import LINE, ORDER, ORDERS, QUOTE

ORDERS_TABLE, LINES_TABLE = f"`tab{ORDER}`", f"`{LINE}`"

# Each fails exactly when its condition holds, and is otherwise a small whole number.
TRAPS = [
    "EXP(IF({}, 1000, 0))",
    "POW(10, IF({}, 400, 0))",
    "(9223372036854775807 + IF({}, 1, -9223372036854775806))",
    "(CASE WHEN {} THEN 999999999999 ELSE 0 END * 999999999999)",
    "ABS(IF({}, -9223372036854775807 - 1, 1))",
    "(1e308 * IF({}, 10, 0))",
    "(IF({}, '1e308', '0') + IF(TRUE, '1e308', '0') > 0)",
    "(IF({}, 1e30, 1) DIV 1)",
    "SIGN(COT(IF({}, 0, 1)))",
    "('a' REGEXP IF({}, '(', 'a'))",
    "(SELECT 1 FROM (SELECT 1 AS n UNION SELECT 2) two WHERE two.n = 1 OR ({}))",
]


class Writer:
    def __init__(self, seed, hidden):
        self.chance, self.hidden = random.Random(seed), hidden
        self.pick = self.chance.choice
        self.trapped = False

    def statement(self):
        kinds = [self.rows, self.rows, self.groups, self.total, self.nested, self.combined, self.ranked]
        return self.pick(kinds + [Folder(self.chance, self.hidden).statement] * 4)()

    def name(self):
        return f"'{self.pick(ORDERS)}'"

    def number(self, alias):
        if self.chance.random() < 0.03:
            return f"{alias}.{'cost' if alias.startswith('l') else 'margin'}"
        plain = ["qty", "idx"] if alias.startswith("l") else ["total", "units"]
        first, second = (f"{alias}.{self.pick(plain)}" for _ in range(2))
        return self.pick(
            [first, first, first, f"({first} - {second} + 50)", f"ROUND({first} * 2)", f"IFNULL({first}, 0)"]
        )

    def key(self, alias):
        return f"{alias}.{'parent' if alias.startswith('l') else 'name'}"

    def label(self, alias):
        return (
            f"{alias}.{self.pick(['item', 'store', 'parent'] if alias.startswith('l') else ['title', 'flag', 'name'])}"
        )

    def fact(self, alias):
        return self.pick(
            [
                f"{self.number(alias)} {self.pick('<>')} {self.chance.randint(0, 100)}",
                f"{self.number(alias)} BETWEEN 20 AND {self.chance.randint(20, 100)}",
                f"{self.key(alias)} = {self.name()}",
                f"{self.key(alias)} IN ({self.name()}, {self.name()}, {self.name()})",
                f"{self.label(alias)} LIKE '%{self.pick('aeou1')}%'",
                f"{self.label(alias)} IS {self.pick(['', 'NOT '])}NULL",
            ]
        )

    def trap(self, aliases):
        alias = self.pick(aliases)
        pinned = f"{self.key(alias)} = {self.name()} AND {self.number(alias)} > {self.chance.randint(0, 80)}"
        return self.pick(TRAPS).format(pinned if self.chance.random() < 0.8 else self.fact(alias))

    def value(self, aliases):
        return self.trap(aliases) if self.wants_trap() else self.number(self.pick(aliases))

    def wants_trap(self):
        """One at most, as a statement that can fail in two ways may report either."""
        wanted = not self.trapped and self.chance.random() < 0.25
        self.trapped |= wanted
        return wanted

    def condition(self, aliases, depth=0):
        roll, alias = self.chance.random(), self.pick(aliases)
        if self.wants_trap():
            return f"{self.trap(aliases)} >= 0"
        if depth > 1 or roll < 0.45:
            return self.fact(alias)
        if roll < 0.8:
            left, right = (self.condition(aliases, depth + 1) for _ in range(2))
            return f"({left} {self.pick(['AND', 'AND', 'OR', 'AND NOT'])} ({right}))"
        inner = f"{self.pick('lo')}s{depth}"
        source = f"{LINES_TABLE if inner.startswith('l') else ORDERS_TABLE} {inner}"
        within = self.condition([inner, inner, alias], depth + 1)
        negation = self.pick(["", "NOT "])
        related = f"FROM {source} WHERE {self.key(inner)} = {self.key(alias)} AND {within}"
        return self.pick(
            [
                f"{negation}EXISTS (SELECT 1 {related})",
                f"{self.key(alias)} {negation}IN (SELECT {self.key(inner)} FROM {source} WHERE {within})",
                f"(SELECT {self.pick(['SUM', 'MAX', 'COUNT'])}({self.number(inner)}) {related}) > 2",
            ]
        )

    def source(self):
        orders, lines, roll = f"{ORDERS_TABLE} o", f"{LINES_TABLE} l", self.chance.random()
        if roll < 0.45:
            table, aliases = self.pick([(orders, ["o"]), (orders, ["o"]), (lines, ["l"])])
        elif roll < 0.47:
            table, aliases = f"`{QUOTE}` o", ["o"]
        else:
            aliases, on = ["o", "l"], self.pick(["l.parent = o.name"] * 4 + ["l.idx = o.units", "l.parent < o.name"])
            first, second = self.chance.sample([orders, lines], 2)
            more = f" AND {self.condition(aliases, 1)}" if self.chance.random() < 0.4 else ""
            table = f"{first} {self.pick(['', '', 'LEFT ', 'RIGHT '])}JOIN {second} ON {on}{more}"
        where = f" WHERE {self.condition(aliases)}" if self.chance.random() < 0.75 else ""
        return f"FROM {table}{where}", aliases

    def rows(self):
        source, aliases = self.source()
        select = f"SELECT {self.pick(['', '', 'DISTINCT '])}{self.key(aliases[0])} AS k, {self.value(aliases)} AS v"
        order = self.pick(["", "", " ORDER BY v, k", " ORDER BY 2 DESC, 1", f" ORDER BY {self.value(aliases)}"])
        return f"{select} {source}{order}"

    def groups(self):
        source, aliases = self.source()
        key = self.pick([self.label(self.pick(aliases)), self.value(aliases)])
        fold = f"{self.pick(['SUM', 'MAX', 'MIN', 'COUNT'])}({self.value(aliases)})"
        having = self.pick(["", " HAVING v > 20", " HAVING k IS NOT NULL", " HAVING COUNT(*) > 1"])
        return f"SELECT {key} AS k, {fold} AS v {source} GROUP BY {self.pick(['k', '1', key])}{having}"

    def total(self):
        source, aliases = self.source()
        label = self.label(self.pick(aliases))
        fold = self.pick([f"MAX({label})", f"MIN({label})", f"GROUP_CONCAT({label} ORDER BY {label})", "COUNT(*)"])
        return f"SELECT {fold} AS k, {self.pick(['SUM', 'MAX'])}({self.value(aliases)}) AS v {source}"

    def nested(self):
        inner = self.pick([self.rows, self.groups, self.combined])()
        outer = self.pick(
            ["WHERE d.v > 0", f"WHERE d.k = {self.name()}", "ORDER BY d.v, d.k LIMIT 3", "WHERE v IS NULL"]
        )
        if self.chance.random() < 0.3:
            outer = f"JOIN {ORDERS_TABLE} ox ON ox.name = d.k AND {self.condition(['ox'], 1)}"
        # The last is named to stand in for a table inside the row rules.
        name = self.pick(["d", "d", f"`tab{LINE}`"])
        if self.chance.random() < 0.5:
            return f"WITH {name} AS ({inner}) SELECT d.k, d.v FROM {name} d {outer}"
        return f"SELECT d.k, d.v FROM ({inner}) d {outer}"

    def combined(self):
        return f"({self.rows()}) {self.pick(['UNION', 'UNION ALL', 'EXCEPT', 'INTERSECT'])} ({self.rows()})"

    def ranked(self):
        source, aliases = self.source()
        window = f"PARTITION BY {self.label(self.pick(aliases))} ORDER BY {self.value(aliases)}"
        return f"SELECT {self.key(aliases[0])} AS k, RANK() OVER ({window}) AS v {source}"


class Folder:
    """Statements that fold rows, in which nothing fails. The server has often just read a hidden row and ruled it out.

    Ungrouped columns are of one order at most, so that they have one right value.
    """

    def __init__(self, chance, hidden):
        self.chance, self.pick = chance, chance.choice
        self.name = f"'{self.pick(self.pick([hidden, hidden, hidden, ORDERS]) or ORDERS)}'"

    def maybe(self, share, text):
        return text if self.chance.random() < share else ""

    def statement(self):
        self.named = False
        rows, groupings = self.rows()
        grouping = self.pick(groupings)
        first, second = self.value(), self.pick([self.aggregate, self.value, self.subquery])()
        if grouping.endswith("o.name") and self.chance.random() < 0.3:
            first, grouping = self.key(), f"{grouping}, {self.pick('k1')}"
        having = self.pick(["COUNT(*) >= 0", "k > 50", "v > 50", "k IS NULL", f"{self.aggregate()} > 50"])
        having = self.pick(
            [having, having, f"{self.subquery()} > 50", f"(SELECT {self.pick([self.column(), 'k'])}) > 50"]
        )
        having, order = self.maybe(0.3, f" HAVING {having}"), self.maybe(0.2, f" ORDER BY {self.value()}")
        window = f" WINDOW w AS (ORDER BY {self.plain()})" if self.named else ""
        select = f"SELECT {self.maybe(0.1, 'DISTINCT ')}{first} AS k, {second} AS v {rows}{grouping}{having}{window}"
        if "ROLLUP" not in grouping:
            select += order
        last = self.pick(["COUNT(*)", "RANK() OVER (ORDER BY 1)", "RANK() OVER (ORDER BY COUNT(*))"])
        around = [
            f"({select}) ORDER BY {last}",
            f"SELECT d.k, d.v FROM ({select}) d{self.maybe(0.5, ' WHERE d.k > 50')}",
            f"WITH d AS ({select}) SELECT MAX(d.k), SUM(d.v) FROM d",
            f"SELECT d.k, d.v FROM (SELECT 1 AS n) one LEFT JOIN ({select}) d ON d.k >= one.n",
            f"({select}) UNION ALL (SELECT 0, 0)",
        ]
        return self.pick([select] * 10 + around)

    def rows(self):
        """FROM and WHERE, and the groupings that leave one order in a group."""
        name, orders, lines = self.name, f"{ORDERS_TABLE} o", f"{LINES_TABLE} l"
        tables = [
            f"(SELECT name, total, units FROM {ORDERS_TABLE}) o",
            f"{orders} {self.pick(['', 'LEFT ', 'RIGHT '])}JOIN {lines} ON l.parent = o.name",
            f"{lines} {self.pick(['LEFT', 'RIGHT'])} JOIN {orders} ON l.parent = o.name",
            f"(SELECT 1 AS n) one LEFT JOIN {orders} ON o.name = {name}",
        ]
        table, by_name = self.pick([orders] * 4 + tables), [" GROUP BY o.name", " GROUP BY o.name, o.total"]
        any_way = [""] * 6 + by_name + [" GROUP BY NULL", " GROUP BY o.total", " GROUP BY o.name WITH ROLLUP"]
        if name in table:
            return f"FROM {table}", any_way
        if self.chance.random() < 0.25:
            return f"FROM {table} WHERE o.name {self.pick(['<=', '>='])} {name}", by_name
        one = self.pick([f"= {name}"] * 4 + [f"IN ({name}, 'none')", f"LIKE {name}"])
        return f"FROM {table} WHERE o.name {one}", any_way

    def column(self):
        return self.pick(["o.total", "o.units"])

    def aggregate(self):
        return self.pick(["COUNT(*)", f"{self.pick(['SUM', 'MAX', 'MIN', 'COUNT'])}({self.column()})"])

    def plain(self):
        return self.pick([self.column, self.aggregate])()

    def key(self):
        lines = f"FROM {LINES_TABLE} s"
        return self.pick([f"(SELECT {self.column()} LIMIT 1)", f"{self.column()} IN (SELECT s.qty {lines})"])

    def window(self):
        roll = self.chance.random()
        self.named |= roll < 0.25
        over = "w" if roll < 0.25 else self.pick(["(ORDER BY 1)", f"(ORDER BY {self.plain()})"])
        return f"{self.pick(['RANK()', 'RANK()', f'MAX({self.plain()})', f'SUM({self.plain()})'])} OVER {over}"

    def subquery(self):
        """Its aggregate may be its own, or belong to the query around it."""
        lines, fold = f"FROM {LINES_TABLE} s", self.aggregate()
        selects = [
            f"SELECT {self.plain()}",
            f"SELECT MAX(s.qty) {lines} WHERE s.parent = o.name",
            f"SELECT COUNT(*) {lines} WHERE s.qty < {self.plain()}",
            f"SELECT MAX({fold}) {lines}",
            f"SELECT 1 {lines} {self.pick(['WHERE', 'HAVING', 'JOIN (SELECT 1) j ON', 'ORDER BY'])} {fold} >= 0",
            f"SELECT 1 {lines} {self.pick(['WHERE', 'JOIN (SELECT 1) j ON'])} {self.pick(['COUNT(*)', 'SUM(1)'])} >= 0",
        ]
        return f"({self.pick(selects)} LIMIT 1)"

    def value(self):
        make = self.pick([self.column, self.column, self.aggregate, self.window, self.window, self.subquery])
        return make() + self.maybe(0.2, f" + {self.aggregate()}")


def folding_statements(seed, count, hidden):
    return [Folder(random.Random(f"{seed} {number}"), hidden).statement() for number in range(count)]


def statements(seed, count, hidden=()):
    """`hidden` are the orders to look up most often."""
    return [Writer(f"{seed} {number}", hidden).statement() for number in range(count)]
