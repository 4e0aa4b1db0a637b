import { button, fill, form, h, submitButton } from "../dom.js";
import { __ } from "../locale.js";
import { settings } from "../steps.js";

const MAX_TITLE = 140;

export function field(label, input, hint) {
	return h("div", {}, h("label", {}, h("span", {}, label), input), hint && h("p", { class: "erp-ai-hint" }, hint));
}

export function tickBox(label, checked) {
	const input = h("input", { type: "checkbox", checked });
	return { input, element: h("label", { class: "erp-ai-tick" }, input, label) };
}

/** A form that shows its own refusal, and cannot be sent twice at once. */
export function card(verb, { submit, cancel }, ...children) {
	const problem = h("div", { role: "alert" });
	let busy = false;
	async function attempt() {
		if (busy) return;
		busy = true;
		fill(problem);
		await submit().catch((error) => fill(problem, h("p", { class: "erp-ai-failure" }, error.message)));
		busy = false;
		buttons.scrollIntoView({ block: "nearest" });
	}
	const buttons = h("div", { class: "erp-ai-buttons" }, button(__("Cancel"), cancel), submitButton(verb));
	return form({ class: "erp-ai-card erp-ai-fields" }, { submit: attempt, cancel }, ...children, problem, buttons);
}

export function show(parent, element) {
	fill(parent, element);
	element.querySelector("input, select, .erp-ai-buttons button").focus();
	element.scrollIntoView({ block: "nearest" });
}

function movement({ dates, moves }) {
	return moves ? __("Moves with the calendar. Today: {0}", [dates]) : __("Fixed: {0}", [dates]);
}

function cautions({ fixed, doubt }) {
	const stays = fixed.length > 0 && __("These stay the same in every run: {0}", [fixed.join(", ")]);
	return [stays, doubt && __(doubt)].filter(Boolean).map((text) => h("p", { class: "erp-ai-caution" }, text));
}

function periodLabel(name) {
	return __("Period {0}", [name.replace("period", "")]);
}

/** Inputs for all that an owner can change, and `values()` as `save` takes them. */
export function editor(question) {
	const title = h("input", { value: question.title, required: true, maxlength: MAX_TITLE, dir: "auto" });
	const inputs = question.periods.map(({ phrase }) => {
		// The dates under it are those of the words that it came with.
		const oninput = ({ target }) => (target.closest("label").nextSibling.hidden = target.value !== phrase);
		return h("input", { value: phrase, required: true, oninput });
	});
	const example = __("A period can be other words, such as “last month” or “last 7 days”. The title follows it.");
	return {
		elements: [
			field(__("Title"), title),
			...question.periods.map((period, at) => field(periodLabel(period.name), inputs[at], movement(period))),
			inputs.length > 0 && h("p", { class: "erp-ai-hint" }, example),
			...cautions(question),
			h("details", {}, h("summary", {}, __("Steps")), steps(question)),
		],
		values: () => ({
			title: title.value,
			periods: Object.fromEntries(question.periods.map(({ name }, at) => [name, inputs[at].value])),
		}),
	};
}

/** All that a saved question holds, which is all that sharing it gives away. */
export function contents(question) {
	const period = (each) => h("p", {}, `${periodLabel(each.name)}: ${each.phrase}. ${movement(each)}`);
	const title = h("p", { dir: "auto" }, h("strong", {}, question.title), ` · ${question.owner}`);
	return h("div", { class: "erp-ai-contents" }, title, question.periods.map(period), cautions(question), steps(question));
}

function steps({ calls, answer }) {
	const code = (text) => h("pre", { tabindex: 0, dir: "ltr" }, h("code", {}, text));
	const lines = (values) => settings(values).map(([name, value]) => `${name}: ${value}`);
	const step = ({ tool, arguments: given }) => h("li", {}, code(given.sql ?? [tool, ...lines(given)].join("\n")));
	const views = [...answer.matchAll(/^```(\w+)\n(.*)$/gm)].map(
		([, kind, layout]) => `${kind} (${lines(JSON.parse(layout)).join("; ")})`,
	);
	const shows = h("p", { class: "erp-ai-hint" }, __("Shows: {0}", [views.join(", ")]));
	return h("div", { class: "erp-ai-contents" }, h("ol", {}, calls.map(step)), shows);
}
