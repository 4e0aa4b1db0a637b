from frappe.model.document import Document


class ERPAIFeedback(Document):
    pass
