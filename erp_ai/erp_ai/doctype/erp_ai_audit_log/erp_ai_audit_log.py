from frappe.model.document import Document


class ERPAIAuditLog(Document):
    pass
