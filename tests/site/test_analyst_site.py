"""The analyst and the describer read a site through the asker's own permissions."""

import json

import frappe
import pytest

from erp_ai.knowledge.describer import describe
from erp_ai.knowledge.written import Relationship, parse
from erp_ai.llm.models import Models
from erp_ai.site.source import SiteSource
from tests.harness.session import make_user
from tests.scripted_model import ScriptedModel

pytestmark = pytest.mark.erpnext

ACCEPT = json.dumps(dict.fromkeys(("well_formed", "answers_question", "nothing_needless", "rows_make_sense"), True))


def test_samples_and_look_ups_show_the_model_only_what_the_user_may_read(client, worker, model):
    own, hidden = (frappe.db.get_value("Sales Invoice", {"territory": place}) for place in ("West", "East"))
    me = client(make_user("Accounts User", permissions={"Territory": "West"}))
    model.script('{"clear": true}', "```sql\nSELECT name FROM tabCustomer\n```", ACCEPT, "These are the customers.")
    me.ask(f"Which customers have invoices like {own} and {hidden}?", check=True)

    shown = "\n".join(request.text for request in model.requests)
    assert len(model.requests) == 4 and "Sample values" in shown and "Summit Cycles" in shown
    assert f"'{own}' is in Sales Invoice.name" in shown and f"'{hidden}' is in no likely column" in shown
    assert not any(name in shown for name in ("Harbor Wheels", "Summit Cycle Works", "Prairie Pedal"))


@pytest.fixture
def visits():
    """A custom doctype that names customers in a plain text field."""
    fields = [{"fieldname": "who", "label": "Who", "fieldtype": "Data"}]
    doctype = {"doctype": "DocType", "name": "Shop Visit", "module": "Custom", "custom": 1, "fields": fields}
    frappe.get_doc(doctype | {"permissions": [{"role": "System Manager"}]}).insert()
    for customer in ("Summit Cycles", "Harbor Wheels", "Fogline Bikes") * 2:
        frappe.get_doc({"doctype": "Shop Visit", "who": customer}).insert()
    frappe.db.commit()
    yield
    frappe.db.delete("Shop Visit")
    frappe.delete_doc("DocType", "Shop Visit")
    frappe.db.commit()


def test_notes_for_a_site_cover_custom_doctypes_and_are_not_written_from_their_rows(visits):
    source = SiteSource()
    with ScriptedModel(respond='{"introduction": "Visits."}') as model:
        layer = parse(describe(source, Models(model.endpoint())))
        assert not any("Harbor Wheels" in request.text for request in model.requests)
    source.close()
    assert "Shop Visit" in layer.summaries and "Customer" not in layer.summaries
    assert Relationship("Shop Visit", "who", "Customer", "name") in layer.relationships
