"""Frappe's web application for gunicorn, serving the test site and its assets at any host name."""

import frappe.app

from tests.harness.site import NAME

frappe.app._site = NAME
application = frappe.app.application_with_statics()
