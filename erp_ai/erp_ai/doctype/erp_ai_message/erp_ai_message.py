from frappe.model.document import Document


class ERPAIMessage(Document):
    pass
