frappe.pages["erp-ai"].on_page_load = (wrapper) => {
	frappe.ui.make_app_page({ parent: wrapper, title: __("ERP AI"), single_column: true });
	const body = $('<div class="erp-ai-page">').appendTo(wrapper)[0];
	const show = (element) => frappe.erp_ai.load().then((dock) => dock.showPage(element));
	$(wrapper).on("show", (event) => event.target === wrapper && show(body));
	$(wrapper).on("hide", (event) => event.target === wrapper && show(null));
};
