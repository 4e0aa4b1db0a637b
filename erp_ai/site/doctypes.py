"""The names of the app's own doctypes."""

SETTINGS = "ERP AI Settings"
GLOSSARY_TERM = "ERP AI Glossary Term"
VERIFIED_QUESTION = "ERP AI Verified Question"
USAGE = "ERP AI Usage"
FEEDBACK = "ERP AI Feedback"

CONVERSATION = "ERP AI Conversation"
TURN = "ERP AI Turn"
MESSAGE = "ERP AI Message"
RESULT = "ERP AI Result"
PRIVATE = (CONVERSATION, TURN, MESSAGE, RESULT)
