// As much of the desk as a report's script needs to declare its filters. It runs in QuickJS, which has no I/O.
// `facts` holds what the desk would ask the server; `values` holds the filters chosen so far.
/* global facts, values */

// Stands in for the rest of the desk: any property of it, and any call of it, is itself.
const inert = new Proxy(function () {}, {
	get(_, key) {
		if (key === Symbol.toPrimitive || key === "toJSON") return () => "";
		return key === Symbol.iterator ? [][Symbol.iterator].bind([]) : inert;
	},
	set: () => true,
	apply: () => inert,
	construct: () => inert,
});
const open = (known) => new Proxy(known, { get: (target, key) => (key in target ? target[key] : inert) });

// Dates are "YYYY-MM-DD" strings, as in the desk.
const parts = (day) => String(day).slice(0, 10).split("-").map(Number);
const dayOf = (year, month, day) => new Date(Date.UTC(year, month - 1, day)).toISOString().slice(0, 10);
const today = () => facts.today;
const [year, month] = parts(facts.today);
const quarter = month - ((month - 1) % 3);

function addDays(day, count) {
	const [y, m, d] = parts(day);
	return dayOf(y, m, d + count);
}

function addMonths(day, count) {
	const [y, m, d] = parts(day);
	return [dayOf(y, m + count, d), dayOf(y, m + count + 1, 0)].sort()[0];
}

function fiscalYear(day, withDates) {
	const wanted = day || facts.today;
	const found = facts.fiscal_years.find(([, start, end]) => start <= wanted && wanted <= end);
	return found ? (withDates ? found : found[0]) : "";
}

function addDimensions(report, dimensions) {
	const filters = globalThis.frappe.query_reports[report]?.filters ?? [];
	for (const { fieldname, label, document_type } of dimensions) {
		const filter = filters.find((other) => other.fieldname === fieldname);
		if (!filter) filters.push({ fieldname, label, fieldtype: "MultiSelectList", options: document_type });
	}
}

let searched; // the doctype that a multi-select last asked for
const byDefault = (key) => facts.defaults[key] ?? undefined;

Object.assign(globalThis, {
	window: globalThis,
	console: inert,
	moment: inert,
	locals: open({ ":Company": facts.companies }),
	__: (text) => facts.translations[text] ?? text,
	$: open(Object.assign(() => inert, { extend: (...all) => Object.assign(...all.filter((one) => one !== true)) })),
	...Object.fromEntries(facts.apps.map((app) => [app, open({})])),
	frappe: open({
		query_reports: {},
		query_report: open({ get_filter_value: (name) => values[name], get_filter_values: () => values }),
		session: open({ user: facts.user }),
		sys_defaults: facts.defaults,
		defaults: open({ get_user_default: byDefault, get_default: byDefault, get_global_default: byDefault }),
		db: open({
			get_link_options(doctype) {
				searched = doctype;
				return inert;
			},
		}),
		call({ method, callback }) {
			if (!String(method).endsWith(".get_dimensions")) return inert;
			callback({ message: [facts.accounting_dimensions, {}] });
		},
		datetime: open({
			get_today: today,
			nowdate: today,
			now_date: today,
			now_datetime: () => `${facts.today} 23:59:59`,
			convert_to_system_tz: (moment) => moment,
			add_days: addDays,
			add_months: addMonths,
			month_start: () => dayOf(year, month, 1),
			month_end: () => dayOf(year, month + 1, 0),
			quarter_start: () => dayOf(year, quarter, 1),
			quarter_end: () => dayOf(year, quarter + 3, 0),
			year_start: () => dayOf(year, 1, 1),
			year_end: () => dayOf(year, 12, 31),
		}),
	}),
	erpnext: open({
		get_presentation_currency_list: () => facts.currencies,
		utils: open({
			get_fiscal_year: fiscalYear,
			add_dimensions: (report) => addDimensions(report, facts.accounting_dimensions),
			add_inventory_dimensions: (report) => addDimensions(report, facts.inventory_dimensions),
		}),
	}),
});

// A picker's callback may need more of the desk than there is here; the filter is then left without that detail.
function attempt(action) {
	try {
		return action();
	} catch {
		return undefined;
	}
}

function holds(condition) {
	if (!condition.startsWith("eval:")) return Boolean(values[condition]);
	return attempt(() => Boolean(new Function("doc", `return ${condition.slice(5)}`)(values)));
}

function linkOf(filter) {
	const named = typeof filter.options === "string" ? filter.options : "";
	if (filter.fieldtype === "Link") return named;
	if (filter.fieldtype === "Dynamic Link") return attempt(() => filter.get_options()) || values[named];
	if (filter.fieldtype !== "MultiSelectList") return "";
	searched = undefined;
	attempt(() => filter.get_data(""));
	return searched || values[named] || (/^[A-Z]/.test(named) ? named : "");
}

function optionsOf(filter) {
	let options = filter.options;
	if (filter.fieldtype === "MultiSelectList") options = attempt(() => filter.get_data(""));
	else if (filter.options === "DocType") options = attempt(() => filter.get_query().filters.name[1]);
	else if (!["Select", "Autocomplete"].includes(filter.fieldtype)) return [];
	if (typeof options === "string") options = options.split(filter.options === "DocType" ? "," : "\n");
	return Array.isArray(options) ? options.map((one) => String(one?.value ?? one ?? "").trim()).filter(Boolean) : [];
}

globalThis.describeFilters = (report, configured) =>
	JSON.stringify(
		(globalThis.frappe.query_reports[report]?.filters ?? configured)
			.filter((filter) => filter?.fieldname && !/Break$/.test(filter.fieldtype))
			.map((filter) => ({
				name: filter.fieldname,
				label: String(filter.label ?? ""),
				type: filter.fieldtype ?? "Data",
				link: String(linkOf(filter) || ""),
				options: optionsOf(filter),
				default: attempt(() => (typeof filter.default === "function" ? filter.default() : filter.default)),
				required: Boolean(
					filter.reqd || filter.mandatory || (filter.mandatory_depends_on && holds(filter.mandatory_depends_on)),
				),
				applies: !filter.depends_on || holds(String(filter.depends_on)) !== false,
				condition: String(filter.depends_on ?? "").replace(/^eval:\s*|doc\./g, ""),
				hidden: Boolean(filter.hidden),
				wildcard: Boolean(filter.wildcard_filter),
			})),
	);
