import { h } from "./dom.js";
import { icon } from "./icons.js";
import { __, formatNumber } from "./locale.js";

function grades() {
	return {
		verified: {
			icon: "verified",
			label: __("Verified"),
			meaning: __("A stored query ran on live data. No model wrote this answer."),
		},
		checked: {
			icon: "checked",
			label: __("Checked"),
			meaning: __("A model chose the steps. Every figure in its answer was found in their results."),
		},
		unsourced: {
			icon: "alert",
			label: __("No data read"),
			meaning: __("The model wrote this without reading any of your data."),
		},
		unverified: {
			icon: "alert",
			label: __("Unverified"),
			meaning: __("Part of this answer could not be confirmed from the data. Check it before you act on it."),
		},
	};
}

function meaning({ request, ending }) {
	const replayed = request.saved && ending.grade === "checked";
	return replayed ? __("Saved steps ran again on live data, with no model.") : grades()[ending.grade].meaning;
}

export function grade(turn) {
	const { icon: name, label } = grades()[turn.ending.grade];
	const attributes = { class: "erp-ai-grade", "data-grade": turn.ending.grade, title: meaning(turn) };
	return h("span", attributes, icon(name), label);
}

function seconds(value) {
	return value < 1
		? __("{0} ms", [Math.max(1, Math.round(value * 1000))])
		: __("{0} s", [formatNumber(value, { maximumFractionDigits: 1 })]);
}

export function stepLine(step) {
	const rows = step.rows === 1 ? __("1 row") : step.rows !== null && __("{0} rows", [formatNumber(step.rows)]);
	const facts = [step.error && __("Failed"), rows, seconds(step.seconds)].filter(Boolean).join(" · ");
	return h(
		"div",
		{ class: "erp-ai-step" },
		icon(step.error ? "alert" : "tick"),
		h("span", { dir: "auto" }, __(step.title)),
		h("small", {}, facts),
	);
}

/** "How I got this". */
export function workings(turn) {
	const { steps, ending, usage, seconds: total } = turn;
	const calls = usage?.calls === 1 ? __("1 model call") : __("{0} model calls", [usage?.calls ?? 0]);
	return h(
		"details",
		{
			class: "erp-ai-workings",
			ontoggle: ({ target }) => target.open && target.scrollIntoView({ block: "nearest" }),
		},
		h("summary", {}, icon("next"), __("How I got this")),
		ending.grade && h("p", { class: "erp-ai-hint" }, meaning(turn)),
		steps.length
			? h("ol", {}, steps.map(stepDetails))
			: h("p", { class: "erp-ai-hint" }, __("No new data was read.")),
		total > 0 && h("p", { class: "erp-ai-hint" }, `${seconds(total)} · ${calls}`),
	);
}

function stepDetails(step) {
	const sql = step.sql || step.arguments.sql;
	const given = settings(step.arguments).filter(([name]) => name !== "sql");
	return h(
		"li",
		{},
		stepLine(step),
		step.error && h("p", { class: "erp-ai-hint" }, step.error),
		step.basis && h("p", { class: "erp-ai-hint" }, step.basis),
		given.length > 0 &&
			h(
				"dl",
				{},
				given.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
			),
		sql && h("pre", { tabindex: 0, dir: "ltr" }, h("code", {}, String(sql))),
		/^\/(app|desk)\//.test(step.url) && h("a", { href: step.url }, __("Open in the desk")),
	);
}

/** A tool's arguments as [name, text] pairs, with nested ones such as a report's filters brought to the top. */
export function settings(values) {
	const text = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));
	return Object.entries(values).flatMap(([name, value]) => {
		if (value === null || value.length === 0) return [];
		if (value.constructor === Object) return settings(value);
		return [[name.replaceAll("_", " "), [value].flat().map(text).join(", ")]];
	});
}
