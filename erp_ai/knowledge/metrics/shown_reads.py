"""Find the doctypes whose data a metric shows, which are those that a download needs the Export permission on."""

import re

from erp_ai.knowledge.metrics.definitions import Metric
from erp_ai.results import Result

_TABLE = re.compile(r"`tab([^`]+)`")


def get_shown_reads(metric: Metric, sums: Result) -> list[str]:
    """Return the reads behind the measures and dimensions in `sums`, the result of one statement of `metric`.

    A value of the first doctype in `metric.source` stays that doctype's data when others adjust it, as a payment
    schedule ages a ledger balance. A record's title only resolves its name, so it adds no read.
    """
    base_doctypes = _TABLE.findall(metric.source)[:1]
    traced = (sums.column_reads.get(name, sums.reads) for name in sums.columns if name.startswith(("by_", "total_")))
    return [read for reads in traced for read in [each for each in base_doctypes if each in reads] or reads]
