import { __ } from "../chat/locale.js";
import { rpc } from "../chat/rpc.js";
import { drawChart } from "./chart.js";

function page() {
	const [view, subject, ...rest] = frappe.get_route() ?? [];
	if (view === "Form") {
		const name = rest.join("/");
		const unsaved = frappe.get_doc(subject, name)?.__islocal;
		return { kind: "form", doctype: subject, name: unsaved ? "" : name };
	}
	if (view === "List" || view === "Tree") {
		const list = view === "List" && window.cur_list?.doctype === subject ? window.cur_list : null;
		return { kind: "list", doctype: subject, filters: list?.get_filters_for_args() ?? [] };
	}
	if (view === "query-report") {
		const report = frappe.query_report?.report_name === subject ? frappe.query_report : null;
		return { kind: "report", name: subject, filters: report?.filters ? report.get_filter_values() : {} };
	}
	return null;
}

function watchPage(changed) {
	frappe.router.on("change", changed);
	// Lists and reports announce no change of filters, but each is followed by a request for rows.
	$(document).on("ajaxStop", changed);
}

export function deskHost() {
	const headers = {
		// Frappe replaces the token when the user signs in again in another tab.
		get "X-Frappe-CSRF-Token"() {
			return frappe.csrf_token;
		},
	};
	return {
		...rpc({ headers }),
		user: frappe.session.user,
		admin: frappe.boot.erp_ai.admin,
		jobs: { timeZone: frappe.boot.time_zone.system },
		settingsUrl: frappe.router.make_url(["erp-ai-settings"]),
		translate: (text) => window.__(text),
		listen: (listener) => frappe.realtime.on("erp_ai", listener),
		copy: (text) => frappe.utils.copy_to_clipboard(text),
		noModel: () =>
			__(
				"No model is connected yet, so only the suggested questions can be answered. Ask a System Manager to connect one.",
			),
		drawChart,
		page,
		watchPage,
	};
}
