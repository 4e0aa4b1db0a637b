"""The parts of an expression that give its value: the arms of a CASE or IF, and the terms of a sum.

CASE kind WHEN 'a' THEN x ELSE y END
x if kind = 'a'; y unless kind = 'a'
"""

from typing import NamedTuple

from sqlglot import exp

from erp_ai.sql.functions import name_of


class Arm(NamedTuple):
    result: exp.Expr
    conditions: list[exp.Expr]  # its own test, and the opposites of those before it

    @property
    def is_blank(self) -> bool:
        return isinstance(self.result, exp.Null) or (self.result.is_number and not self.result.to_py())


def is_choice(node: exp.Expr) -> bool:
    if isinstance(node, exp.If):
        return node.arg_key != "ifs"
    return isinstance(node, exp.Case) or (name_of(node) == "IIF" and len(node.expressions) == 3)


def arms(node: exp.Expr) -> list[Arm]:
    if isinstance(node, exp.Anonymous):
        test, result, otherwise = node.expressions
        whens = [(test, result)]
    else:
        operand = node.this if isinstance(node, exp.Case) else None
        ifs = node.args.get("ifs") or [node]
        whens = [(operand.eq(each.this) if operand else each.this, each.args["true"]) for each in ifs]
        otherwise = node.args.get("default") or node.args.get("false")
    found, failed = [], list[exp.Expr]()
    for test, result in whens:
        found.append(Arm(result, [test, *failed]))
        failed += _opposite(test)
    return [*found, Arm(otherwise, failed)] if otherwise else found


def _opposite(test: exp.Expr) -> list[exp.Expr]:
    test = test.unnest() if isinstance(test, exp.Paren) else test
    if isinstance(test, exp.Or):
        return [part for side in test.flatten() for part in _opposite(side)]
    if isinstance(test, exp.NEQ):
        return [test.left.eq(test.right)]
    return [test.this if isinstance(test, exp.Not) else exp.Not(this=exp.paren(test))]


def guards(node: exp.Expr) -> list[exp.Expr]:
    """The conditions of the arms that it stands in."""
    found, inside = list[exp.Expr](), {id(node)}
    while node.parent and not isinstance(node, exp.Select):
        node = node.parent
        inside.add(id(node))
        for arm in arms(node) if is_choice(node) else ():
            found += arm.conditions if id(arm.result) in inside else ()
    return found


def terms(node: exp.Expr) -> list[exp.Expr]:
    """What it adds and subtracts, through brackets, rounding and a CASE that only leaves rows out."""
    found, pending = [], [node]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.Add | exp.Sub | exp.Neg | exp.Paren):
            pending += node.iter_expressions(reverse=True)
        elif name_of(node) == "ROUND":
            pending += node.expressions[:1]
        elif is_choice(node) and len(results := [arm.result for arm in arms(node) if not arm.is_blank]) == 1:
            pending += results
        else:
            found.append(node)
    return found
