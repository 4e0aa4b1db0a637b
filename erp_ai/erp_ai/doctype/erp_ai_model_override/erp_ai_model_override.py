from frappe.model.document import Document


class ERPAIModelOverride(Document):
    pass
