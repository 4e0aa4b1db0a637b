from frappe.model.document import Document


class ERPAISubscription(Document):
    pass
