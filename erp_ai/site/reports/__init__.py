"""The desk's reports, run as the desk would run them for this user."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import frappe

from erp_ai.errors import Fixable
from erp_ai.results import Result
from erp_ai.site.permissions.access import REPORT
from erp_ai.site.permissions.refusals import refusals
from erp_ai.site.permissions.reports import permitted
from erp_ai.source import glimpse
from erp_ai.sql.names import closest

if TYPE_CHECKING:
    from erp_ai.site.source import SiteSource


def run_report(source: "SiteSource", name: str, filters: Mapping[str, Any], period: str = "") -> Result:
    # Imported here because every turn lists the reports, and few run one.
    from erp_ai.site.reports import builder, scripted

    name = _exact_name(source, name.strip())
    with refusals():
        report = permitted(name, source.access.withheld)
        reads = tuple(dict.fromkeys(REPORT + each for each in (name, report.name)))
        glimpse(source, reads)
        run = builder.run if report.report_type == "Report Builder" else scripted.run
        result = run(source, report, filters, period.strip())
    return replace(result, reads=reads, stamp=source.stamp(reads))


def _exact_name(source: "SiteSource", name: str) -> str:
    if found := frappe.db.exists("Report", {"name": name}):
        return str(found)
    close = closest(name[:140], (entry.name for entry in source.reports()))
    hint = f"The closest are: {'; '.join(close)}." if close else "Use find to look for it."
    raise Fixable(f"There is no report named {name[:140]!r}. {hint}")
