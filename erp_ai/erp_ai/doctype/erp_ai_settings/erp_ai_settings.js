const CONNECTION_FIELDS = ["base_url", "model", "api_key", "temperature", "timeout", "context_tokens", "overrides"];

async function callProvider(method, args) {
  const response = await frappe.call({
    method: `erp_ai.api.${method}`,
    args,
    freeze: true,
    freeze_message: __("Waiting for the provider…"),
  });
  return response.message;
}

function showOutcome({ ok, message }) {
  frappe.msgprint({
    title: ok ? __("Connected") : __("Not connected"),
    indicator: ok ? "green" : "red",
    message: frappe.utils.escape_html(message),
  });
}

async function testConnection(form) {
  const values = Object.fromEntries(CONNECTION_FIELDS.map((field) => [field, form.doc[field] ?? null]));
  const { ok, message } = await callProvider("test_connection", { values });
  const unsavedNotice = ok && form.is_dirty() ? ` ${__("Press Save to use these values.")}` : "";
  showOutcome({ ok, message: message + unsavedNotice });
}

async function chooseModel(form) {
  const { base_url, api_key } = form.doc;
  const outcome = await callProvider("list_models", { base_url: base_url ?? "", api_key: api_key ?? "" });
  if (!outcome.ok) return showOutcome(outcome);
  const field = { fieldname: "model", fieldtype: "Select", label: __("Model"), options: outcome.models, reqd: 1 };
  frappe.prompt(field, ({ model }) => form.set_value("model", model), __("Choose a model"), __("Choose"));
}

async function draftSchemaNotes(form) {
  if (form.is_dirty()) return frappe.msgprint(__("Save or discard your changes first."));
  await frappe.call("erp_ai.api.draft_schema_notes");
  frappe.show_alert(__("Describing your custom doctypes. You will get a notification."));
}

frappe.ui.form.on("ERP AI Settings", {
  refresh(form) {
    if (!frappe.user.has_role("ERP AI User")) {
      form.set_intro(__("To see the chat yourself, give your user the role ERP AI User and reload."));
    }
    form.get_field("api_key").disable_password_checks();
    form.add_custom_button(__("Test connection"), () => testConnection(form));
    form.add_custom_button(__("List models"), () => chooseModel(form));
    form.add_custom_button(__("Draft schema notes"), () => draftSchemaNotes(form));
  },
});
