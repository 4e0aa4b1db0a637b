import { actions } from "./actions.js";
import { ChartView } from "./chart.js";
import { describePage } from "./composer.js";
import { button, fill, form, h, iconButton, messageBox, rendered, submitButton } from "./dom.js";
import { icon } from "./icons.js";
import { __ } from "./locale.js";
import { grade, stepLine, workings } from "./steps.js";
import { enhanceTable } from "./table.js";

const MODEL_PROBLEMS = ["not_configured", "auth"];
const MAX_NAMED = 6;
const PATIENCE_MS = 6000;

/** A question and its reply. */
export class TurnView {
	constructor(chat, turn) {
		Object.assign(this, { chat, turn, charts: [] });
		this.question = h("div", { class: "erp-ai-question" });
		this.reply = h("div", { class: "erp-ai-reply" });
		this.element = h("article", { class: "erp-ai-turn" }, this.question, this.reply);
		this.showQuestion();
		if (turn.ending) this.showEnding();
		else this.showRunning();
	}

	remove() {
		clearTimeout(this.timer);
		this.charts.forEach((chart) => chart.close());
		this.element.remove();
	}

	showQuestion() {
		const { message, page } = this.turn.request;
		this.editButton = iconButton("edit", __("Edit question"), () => this.edit(), { "data-idle": true });
		fill(
			this.question,
			page && h("div", { class: "erp-ai-about" }, icon(page.kind), h("span", {}, describePage(page))),
			h(
				"div",
				{ class: "erp-ai-row" },
				this.editButton,
				h("p", { class: "erp-ai-bubble", dir: "auto" }, message),
			),
		);
	}

	edit() {
		const input = messageBox({ rows: 3, required: true, "aria-label": __("Edit question") });
		input.value = this.turn.request.message;
		const submit = async () => {
			const message = input.value.trim();
			this.chat.composer.setPendingMessage(message);
			if (await this.chat.send({ ...this.turn.request, message, saved: "" }, this.turn)) closeEditor();
			else input.focus();
		};
		const closeEditor = () => {
			this.chat.composer.setPendingMessage(null);
			this.showQuestion();
		};
		const cancel = () => {
			closeEditor();
			this.editButton.focus();
		};
		const warning = h("p", { class: "erp-ai-hint" }, __("A new answer replaces this one and all after it."));
		const buttons = h(
			"div",
			{ class: "erp-ai-buttons" },
			button(__("Cancel"), cancel),
			submitButton(__("Send again")),
		);
		fill(this.question, form({ class: "erp-ai-card" }, { submit, cancel }, input, warning, buttons));
		input.focus();
	}

	showRunning() {
		this.steps = h("ol", { class: "erp-ai-steps" });
		this.draft = h("div", { class: "erp-ai-answer erp-ai-draft", dir: "auto" });
		this.status = h("p", { class: "erp-ai-status" });
		const later = __("You will get a notification when this is ready. Meanwhile, you can ask something else.");
		this.later = h("p", { class: "erp-ai-hint" }, later);
		fill(this.reply, this.steps, this.draft, this.status, this.later);
		this.progress();
		this.timer = setTimeout(() => this.progress(__("Waiting for a background worker…")), PATIENCE_MS);
	}

	/** `silence` is what to say while nothing at all has been heard of the turn. */
	progress(silence = __("Starting…")) {
		const { steps, draft, status, offline } = this.turn;
		const idle = status === undefined ? silence : draft ? __("Writing…") : __("Thinking…");
		const text = offline ?? (status ? __(status) : idle);
		fill(
			this.steps,
			steps.map((step) => h("li", {}, stepLine(step))),
		);
		fill(this.draft, draft && rendered(draft));
		fill(this.status, text);
		this.later.hidden = !this.turn.request.background;
		this.chat.announce(text);
	}

	finished() {
		clearTimeout(this.timer);
		this.showEnding();
		const { ending } = this.turn;
		const prose = [...this.reply.querySelectorAll(".erp-ai-answer > :not(figure), .erp-ai-grade")];
		this.chat.announce(ending.message ?? ending.text ?? prose.map((part) => part.innerText).join(" "));
	}

	showEnding() {
		const { ending, steps } = this.turn;
		const body = { answer: this.answer, question: this.clarification, error: this.failure }[ending.type];
		const footer = h("div", { class: "erp-ai-footer" });
		const row = h(
			"div",
			{ class: "erp-ai-actions" },
			ending.grade && grade(this.turn),
			actions(this.chat, this.turn, footer),
		);
		const explained = (steps.length > 0 || ending.grade) && workings(this.turn);
		fill(this.reply, body.call(this, ending), this.createKeptAnswersHint(), row, footer, explained);
	}

	createKeptAnswersHint() {
		const { ending, replaces = [] } = this.turn;
		const isKeptAnswer = (turn) => replaces.includes(turn.id) && turn.ending.type === "answer";
		if (ending.type !== "error" || !this.chat.conversation.turns.some(isKeptAnswer)) return false;
		const text = __("Nothing was replaced. Earlier answers stay until a new attempt succeeds.");
		return h("p", { class: "erp-ai-hint", "data-last": true }, text);
	}

	answer({ html, unverified }) {
		const element = h("div", { class: "erp-ai-answer", dir: "auto" }, rendered(html));
		for (const figure of element.querySelectorAll(".erp-ai-table")) enhanceTable(this.chat, this.turn, figure);
		for (const block of element.querySelectorAll("pre")) block.tabIndex = 0;
		this.charts = [...element.querySelectorAll(".erp-ai-chart")].map(
			(figure) => new ChartView(this.chat.host, figure),
		);
		const named = unverified.length > MAX_NAMED ? [...unverified.slice(0, MAX_NAMED), "…"] : unverified;
		const warning = __("Not found in the data, so check before use: {0}", [named.join("; ")]);
		return h("div", {}, element, unverified.length > 0 && h("p", { class: "erp-ai-caution" }, warning));
	}

	clarification({ text, options }) {
		const choose = (option) => this.chat.ask(option, this.turn.request.page);
		const choices = options.map((option) => button(option, () => choose(option), { dir: "auto" }));
		const question = h("p", { class: "erp-ai-answer", dir: "auto" }, text);
		return h("div", {}, question, h("div", { class: "erp-ai-choices" }, choices));
	}

	failure({ kind, message }) {
		if (kind === "cancelled") return h("p", { class: "erp-ai-hint" }, __("Stopped."));
		const fixable = this.chat.host.admin && MODEL_PROBLEMS.includes(kind);
		const connect = () => this.chat.open(null).then(() => this.chat.welcome.setUp(this.turn.request.message));
		const text = h("div", {}, h("p", {}, __(message)), fixable && button(__("Connect a model"), connect));
		return h("div", { class: "erp-ai-failure" }, icon("alert"), text);
	}
}
