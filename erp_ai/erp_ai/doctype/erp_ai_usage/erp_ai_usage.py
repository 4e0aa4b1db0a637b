from frappe.model.document import Document


class ERPAIUsage(Document):
    pass
