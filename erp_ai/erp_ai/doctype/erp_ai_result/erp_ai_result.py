from frappe.model.document import Document


class ERPAIResult(Document):
    pass
