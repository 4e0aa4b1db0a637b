from frappe.model.document import Document


class ERPAIGlossaryTerm(Document):
    pass
