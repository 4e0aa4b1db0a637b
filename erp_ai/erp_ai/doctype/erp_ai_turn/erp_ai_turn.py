from frappe.model.document import Document


class ERPAITurn(Document):
    pass
