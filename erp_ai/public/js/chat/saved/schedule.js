import { fill, h } from "../dom.js";
import { __ } from "../locale.js";
import { card, field, tickBox } from "./parts.js";

const USUAL = { frequency: "daily", day: 1, at: "08:00", email: true, only_rows: false };
const LONGEST_MONTH = 31;

function weekdays() {
	return [__("Monday"), __("Tuesday"), __("Wednesday"), __("Thursday"), __("Friday"), __("Saturday"), __("Sunday")];
}

export function describeSchedule({ frequency, day, at, only_rows }) {
	const when = {
		daily: __("Daily at {0}", [at]),
		weekly: __("Every {0} at {1}", [weekdays()[day - 1], at]),
		monthly: __("Monthly on day {0} at {1}", [day, at]),
	}[frequency];
	return only_rows ? __("{0}, if there are rows", [when]) : when;
}

function select(choices, chosen, attributes) {
	const options = choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
	return h("select", attributes, options);
}

/** Calls `choose` with the schedule, or with null for none. `loadWarnings` resolves to the warnings about the email. */
export function scheduleForm(schedule, timeZone, { choose, cancel, loadWarnings }) {
	const now = schedule ?? USUAL;
	const frequencies = { daily: __("Daily"), weekly: __("Weekly"), monthly: __("Monthly"), "": __("Never") };
	const frequency = select(Object.entries(frequencies), now.frequency, { onchange: showFields });
	const weekday = select(
		weekdays().map((name, position) => [position + 1, name]),
		now.day,
	);
	const dates = Array.from({ length: LONGEST_MONTH }, (_, position) => [position + 1, String(position + 1)]);
	const date = select(dates, now.day);
	const at = h("input", { type: "time", value: now.at, required: true });
	const email = tickBox(__("Email it to me"), now.email);
	const onlyRows = tickBox(__("Only when there are rows"), now.only_rows);
	const weekly = field(__("Day of the week"), weekday);
	const monthly = field(__("Day of the month"), date, __("A shorter month uses its last day."));
	const warnings = h("div", { class: "erp-ai-contents", role: "status" });
	const rest = [field(__("Time ({0})", [timeZone]), at), onlyRows.element, email.element, warnings];

	function showFields() {
		weekly.hidden = frequency.value !== "weekly";
		monthly.hidden = frequency.value !== "monthly";
		for (const element of rest) element.hidden = !frequency.value;
		warnings.hidden ||= !email.input.checked || !warnings.hasChildNodes();
	}

	function showWarnings(messages) {
		fill(
			warnings,
			messages.map((message) => h("p", { class: "erp-ai-caution" }, message)),
		);
		showFields();
	}

	function submit() {
		const day = Number((frequency.value === "weekly" ? weekday : date).value);
		const delivery = { email: email.input.checked, only_rows: onlyRows.input.checked };
		return choose(frequency.value ? { frequency: frequency.value, day, at: at.value, ...delivery } : null);
	}

	showFields();
	email.input.addEventListener("change", showFields);
	loadWarnings().then(showWarnings, (error) =>
		showWarnings([__("Email delivery could not be checked. {0}", [error.message])]),
	);
	const hint = h("p", { class: "erp-ai-hint" }, __("It runs with your permissions, and goes only to you."));
	return card(__("Save schedule"), { submit, cancel }, field(__("Repeat"), frequency), weekly, monthly, rest, hint);
}
