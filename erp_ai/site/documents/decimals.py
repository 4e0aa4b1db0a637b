"""Frappe hands over floats. These are the decimals that the desk shows for them."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

import frappe
from frappe.model.meta import get_field_precision
from frappe.utils import rounded

from erp_ai.results import exact


def quantiser(df: Any) -> Callable[[float | Decimal], Decimal]:
    """For a DocField or a report's column, in the site's own rounding method."""
    places = get_field_precision(df)
    method = frappe.get_system_settings("rounding_method")
    # Adding zero turns -0.00 into 0.00.
    return lambda value: Decimal(f"{exact(rounded(float(value), places, method)):.{places}f}") + 0
