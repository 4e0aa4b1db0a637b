"""Before each request and job: our words follow Frappe's language, its apps' translations and Translation records."""

import frappe

from erp_ai.language import translator


def follow_frappe() -> None:
    translator.set(frappe._)
