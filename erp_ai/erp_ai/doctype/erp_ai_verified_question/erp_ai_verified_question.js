frappe.ui.form.on("ERP AI Verified Question", {
	refresh(form) {
		form.add_custom_button(__("Try it"), async () => {
			// In the chat's order, because each sheet is loaded once and the later ones override the earlier.
			const names = ["controls", "layout", "turn", "figures", "saved", "desk"];
			const styles = names.map((name) => `/assets/erp_ai/css/${name}.css`);
			await frappe.require([...styles, "erp_ai_trial.bundle.js"]);
			frappe.erp_ai_trial.openDialog(form);
		});
	},
});
