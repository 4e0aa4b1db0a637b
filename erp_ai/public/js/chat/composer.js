import { button, fill, form, h, iconButton, messageBox, press } from "./dom.js";
import { icon } from "./icons.js";
import { __ } from "./locale.js";

const DOUBLE_CLICK_MS = 500;

export function describePage({ kind, doctype, name, filters }) {
	if (kind === "form") return name && name !== doctype ? `${__(doctype)} ${name}` : __(doctype);
	const title = kind === "list" ? __("{0} list", [__(doctype)]) : __(name);
	const count = Object.keys(filters ?? {}).length;
	return count ? `${title} · ${count === 1 ? __("1 filter") : __("{0} filters", [count])}` : title;
}

/** The same for a page whatever its filters. */
export function identity(page) {
	return JSON.stringify([page?.kind, page?.doctype, page?.name]);
}

/**
 * Where a question is typed. `page` is the open page, unless the user has removed its chip. A reply to a clarifying
 * question keeps the page of that question.
 */
export class Composer {
	constructor(chat) {
		Object.assign(this, { chat, check: false, background: false, page: chat.host.page?.() ?? null });
		this.draftKey = `erp_ai:draft:${chat.host.user}`;
		this.input = messageBox({
			rows: 1,
			placeholder: __("Ask about your data…"),
			"aria-label": __("Your question"),
			oninput: () => this.typed(),
			onfocus: () => this.readPage(),
		});
		this.chip = h("div");
		const round = { class: "erp-ai-icon-button erp-ai-primary" };
		this.sendButton = iconButton("send", __("Send"), (event) => this.isFirstClick(event) && this.submit(), round);
		this.stopButton = iconButton("stop", __("Stop"), (event) => this.isFirstClick(event) && this.stop(), round);
		const tools = h("div", { class: "erp-ai-row" }, this.options(), this.sendButton, this.stopButton);
		// The sizer holds a copy of the text, so the box grows with it and no script measures anything.
		this.sizer = h("div", { class: "erp-ai-sizer" }, this.input);
		const box = form({ class: "erp-ai-composer" }, { submit: () => this.submit() }, this.chip, this.sizer, tools);
		this.element = h("div", { class: "erp-ai-column" }, box);

		for (const name of ["turns", "progress", "finished"]) chat.conversation.on(name, () => this.showState());
		for (const name of ["turns", "finished"]) chat.conversation.on(name, () => this.readPage());
		this.write(sessionStorage.getItem(this.draftKey) ?? "");
		this.showChip();
	}

	options() {
		const toggle = (name, picture, label, title) => {
			const element = button([icon(picture), label], () => press(element, (this[name] = !this[name])), {
				class: "erp-ai-toggle",
				"aria-pressed": "false",
				title,
			});
			return element;
		};
		const checking = __("Slower. An analyst works on the question and a critic reviews the result.");
		const waiting = __("For a long question or report. You get a notification when it is ready.");
		return h(
			"div",
			{ class: "erp-ai-row" },
			toggle("check", "checked", __("Double-check"), checking),
			this.chat.host.jobs && toggle("background", "bell", __("In background"), waiting),
		);
	}

	/** Send and Stop take each other's position, so the second click of a double click would land on the other. */
	isFirstClick({ detail: clickCount, timeStamp }) {
		if (!clickCount) return true; // from the keyboard
		const isRepeat = clickCount === 2 || timeStamp - this.lastClickTime < DOUBLE_CLICK_MS;
		if (!isRepeat) this.lastClickTime = timeStamp;
		return !isRepeat;
	}

	/** A turn in the background holds up no other question. */
	get busy() {
		const { running } = this.chat.conversation;
		return Boolean(running) && !(running.id && running.request.background);
	}

	write(text) {
		this.input.value = text;
		this.typed();
	}

	typed() {
		sessionStorage.setItem(this.draftKey, [this.pendingMessage, this.input.value].filter(Boolean).join("\n"));
		this.sizer.dataset.text = this.input.value;
		this.showState();
	}

	/** Keep `message`, which the server has not accepted yet, in the stored draft in case the page unloads. */
	setPendingMessage(message) {
		this.pendingMessage = message;
		this.typed();
	}

	showState() {
		const running = Boolean(this.chat.conversation.running);
		if (!running && document.activeElement === this.stopButton) this.chat.focus();
		this.sendButton.disabled = !this.input.value.trim();
		this.stopButton.hidden = !running || (!this.busy && !this.sendButton.disabled);
		this.sendButton.hidden = !this.stopButton.hidden;
		this.chat.element?.classList.toggle("erp-ai-running", running);
	}

	async submit() {
		const message = this.input.value.trim();
		if (!message || this.busy) return;
		this.write("");
		this.setPendingMessage(message);
		const accepted = await this.chat.ask(message);
		this.setPendingMessage(null);
		if (!accepted) this.giveBack(message);
	}

	/** A question that could not be asked returns to the box, ahead of whatever has been typed since. */
	giveBack(message) {
		this.write([message, this.input.value].filter(Boolean).join("\n"));
	}

	stop() {
		this.chat.attempt(() => this.chat.conversation.stop());
	}

	readPage() {
		const open = this.chat.host.page?.() ?? null;
		if (identity(open) !== this.removed) this.removed = null;
		const { awaitingReply } = this.chat.conversation;
		const isReply = Boolean(awaitingReply) && awaitingReply !== this.dismissedQuestion;
		const current = this.removed ? null : open;
		const page = isReply ? (awaitingReply.request.page ?? null) : current;
		const otherPage = identity(current) === identity(page) ? null : current;
		if (JSON.stringify([page, otherPage]) === JSON.stringify([this.page, this.otherPage ?? null])) return;
		Object.assign(this, { page, otherPage });
		this.showChip();
		this.chat.updateWelcome();
	}

	showChip() {
		const { page, otherPage } = this;
		const useOpenPage = () => {
			this.dismissedQuestion = this.chat.conversation.awaitingReply;
			this.readPage();
			this.chat.focus();
		};
		const remove = () => {
			this.removed = identity(this.chat.host.page?.());
			useOpenPage();
		};
		const removeButton = iconButton("close", __("Do not ask about this page"), remove);
		const switchLabel = otherPage && __("Ask about {0} instead", [describePage(otherPage)]);
		fill(
			this.chip,
			page && h("div", { class: "erp-ai-chip" }, icon(page.kind), h("span", {}, describePage(page)), removeButton),
			otherPage && button(switchLabel, useOpenPage, { class: "erp-ai-switch-page" }),
		);
	}
}
