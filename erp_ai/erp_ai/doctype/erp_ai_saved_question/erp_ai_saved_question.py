from frappe.model.document import Document


class ERPAISavedQuestion(Document):
    pass
