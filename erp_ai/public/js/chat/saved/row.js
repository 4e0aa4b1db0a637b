import { button, fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { __ } from "../locale.js";
import { card, contents, editor, show } from "./parts.js";
import { describeSchedule, scheduleForm } from "./schedule.js";

/** One saved question. It opens to its buttons, and each of those to a form. */
export class SavedRow {
	constructor(chat, question, removed) {
		Object.assign(this, { chat, removed });
		this.summary = h("summary");
		this.body = h("div", { class: "erp-ai-contents" });
		this.details = h("details", {}, this.summary, this.body);
		this.element = h("li", {}, this.details);
		this.show(question);
	}

	update(question) {
		if (JSON.stringify(question) !== JSON.stringify(this.question)) this.show(question);
	}

	open() {
		this.details.open = true;
		this.summary.focus();
	}

	show(question = this.question) {
		this.question = question;
		const { title, mine, owner, shared, schedule } = question;
		const facts = [mine ? shared && __("Shared") : owner, schedule && describeSchedule(schedule)].filter(Boolean);
		const text = h("span", { dir: "auto" }, title, h("small", { class: "erp-ai-hint" }, facts.join(" · ")));
		fill(this.summary, icon("next"), text);
		const buttons = [
			button(__("Run"), () => this.run(), { class: "erp-ai-button erp-ai-primary" }),
			button(mine || schedule ? __("Schedule") : __("Subscribe"), () => this.schedule()),
			mine && button(shared ? __("Stop sharing") : __("Share"), () => this.share(!shared)),
			mine && button(__("Edit"), () => this.edit()),
			mine && button(__("Delete"), () => this.delete()),
		];
		fill(
			this.body,
			h("div", { class: "erp-ai-saved-buttons" }, buttons),
			schedule && h("p", { class: "erp-ai-hint" }, __("Next run: {0}", [schedule.next_run])),
			!mine && contents(question),
		);
	}

	/** Back from a form, with the question as it now is. */
	back(question) {
		this.show(question);
		this.summary.focus();
	}

	async call(method, values) {
		this.back(await this.chat.host.call(method, { saved: this.question.id, ...values }));
	}

	ask(verb, submit, ...children) {
		show(this.body, card(verb, { submit, cancel: () => this.back() }, ...children));
	}

	async run() {
		const { id, title } = this.question;
		if (await this.chat.open(null)) await this.chat.send({ message: title, saved: id });
	}

	schedule() {
		const choose = (schedule) => this.call("subscribe", { schedule });
		const loadWarnings = () => this.chat.host.call("get_delivery_warnings", { saved: this.question.id });
		const actions = { choose, cancel: () => this.back(), loadWarnings };
		show(this.body, scheduleForm(this.question.schedule, this.chat.host.jobs.timeZone, actions));
	}

	share(shared) {
		const submit = () => this.call("change_saved", { shared });
		if (!shared) {
			return this.ask(__("Stop sharing"), submit, h("p", {}, __("Other people's schedules for it will end.")));
		}
		const lead = __("Everyone who uses ERP AI will see exactly this, including any names and amounts in it:");
		const hint = __("No results are shared. Each reader's copy runs with their own permissions.");
		const parts = [h("p", {}, lead), contents(this.question), h("p", { class: "erp-ai-hint" }, hint)];
		return this.ask(__("Share"), submit, parts);
	}

	edit() {
		const { elements, values } = editor(this.question);
		const hint = this.question.shared && __("It is shared, so it changes for everyone.");
		const submit = () => this.call("change_saved", values());
		this.ask(__("Save"), submit, elements, hint && h("p", { class: "erp-ai-hint" }, hint));
	}

	delete() {
		const submit = async () => {
			await this.chat.host.call("delete_saved", { saved: this.question.id });
			this.removed(this.question.id);
		};
		this.ask(__("Delete"), submit, h("p", {}, __("Delete it for good, with everyone's schedules for it?")));
	}
}
