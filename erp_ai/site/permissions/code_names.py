"""The names that a Script Report's code uses. A value taken from a loaded document leaves no trace in its SQL."""

import inspect
import re
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

import frappe
from frappe.core.doctype.report.report import get_report_module_dotted_path

_WORD = re.compile(r"\w+")


def find_code_names(report: Any) -> set[str]:
    """Return the identifiers and words of strings in `report`'s code, and in its own app's code that it refers to."""
    if report.report_type != "Script Report":
        return set()
    if report.is_standard != "Yes":
        return set(_WORD.findall(report.report_script or ""))
    module = report.module or frappe.db.get_value("DocType", report.ref_doctype, "module")
    execute = inspect.unwrap(frappe.get_attr(f"{get_report_module_dotted_path(module, report.name)}.execute"))
    package = execute.__module__.partition(".")[0]
    names: set[str] = set()
    pending, visited = [execute], set()
    while pending:
        target = pending.pop()
        if target in visited or target.__module__.partition(".")[0] != package:
            continue
        visited.add(target)
        if isinstance(target, type):
            referents = [*target.__bases__, *vars(target).values()]
        else:
            used_names = set(_iterate_names(target.__code__))
            names |= used_names
            referents = [target.__globals__.get(name) for name in used_names]
            names.update(*(_iterate_names(referent) for referent in referents))  # module-level constants
            referents.append(getattr(target, "__wrapped__", None))
        pending += [referent for referent in referents if isinstance(referent, FunctionType | type)]
    return names


def _iterate_names(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from _WORD.findall(value)
    elif isinstance(value, CodeType):
        yield from _iterate_names(value.co_names + value.co_consts)
    elif isinstance(value, tuple | frozenset):
        for item in value:
            yield from _iterate_names(item)
