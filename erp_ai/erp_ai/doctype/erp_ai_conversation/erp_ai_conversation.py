from frappe.model.document import Document


class ERPAIConversation(Document):
    pass
