import { Composer, identity } from "./composer.js";
import { Conversation } from "./conversation.js";
import { fill, h, iconButton, press } from "./dom.js";
import { history } from "./history.js";
import { icon } from "./icons.js";
import { __, formatNumber, useNumberFormat, useTranslations } from "./locale.js";
import { savedView } from "./saved/view.js";
import { Thread } from "./thread.js";
import { Welcome } from "./welcome.js";

/** Lists that open beside the conversation. Each takes the chat and gives `{ icon, label, element, refresh() }`, or false. */
const VIEWS = [history, savedView];
const WIDE_PX = 880;
const MAX_QUESTION_LENGTH = 20_000;
const MODEL_POLL_MS = 10_000;

/** The whole chat, as `element`. docs/chat.md lists what `host` provides. */
export class Chat {
	constructor(host) {
		useTranslations(host.translate);
		this.host = host;
		this.conversation = new Conversation(host);
		this.composer = new Composer(this);
		this.welcome = new Welcome(this);
		this.thread = new Thread(this);
		this.views = VIEWS.map((make) => make(this)).filter(Boolean);
		this.build();

		this.conversation.on("turns", () => {
			this.view?.refresh();
			this.updateWelcome({ force: this.offer?.configured === false });
		});
		host.watchPage?.(() => this.composer.readPage());
		// A model can be connected in another tab, or by another user.
		addEventListener("focus", () => this.updateWelcome({ force: true }));
		setInterval(() => document.hidden || this.offer?.configured || this.updateWelcome({ force: true }), MODEL_POLL_MS);
		new ResizeObserver(() => this.layOut()).observe(this.element);
		this.start().then(() => this.conversation.resume().catch((error) => this.warn(error)));
	}

	build() {
		const toggle = (view) => this.showView(this.view === view && !this.wide ? null : view);
		this.viewButtons = this.views.map((view) => iconButton(view.icon, view.label, () => toggle(view)));
		this.hostButtons = h("div", { class: "erp-ai-row" });
		this.aside = h("div", { class: "erp-ai-aside" });
		this.notice = h("div", { role: "alert" });
		this.announcer = h("div", { class: "erp-ai-unseen", role: "status" });
		const header = h(
			"div",
			{ class: "erp-ai-header" },
			h("h2", {}, icon("spark"), __("ERP AI")),
			iconButton("plus", __("New conversation"), () => this.open(null)),
			this.viewButtons,
			this.hostButtons,
		);
		const main = h("div", { class: "erp-ai-main" }, this.thread.element, this.composer.element);
		const onkeydown = (event) => {
			if (event.key !== "Escape" || !this.view || this.wide) return;
			event.stopPropagation();
			this.showView(null);
			this.focus();
		};
		const body = h("div", { class: "erp-ai-body" }, this.aside, main);
		this.element = h("div", { class: "erp-ai", onkeydown }, header, this.notice, body, this.announcer);
		this.showView(null);
	}

	/** Move into `parent`, keeping the place in the conversation. */
	mount(parent, buttons = []) {
		fill(this.hostButtons, buttons);
		if (this.element.parentNode !== parent) parent.append(this.element);
		this.thread.restorePlace();
		this.updateWelcome({ force: this.offer?.configured === false });
	}

	focus() {
		this.composer.input.focus({ preventScroll: true });
	}

	/** With room for both, a view stays beside the conversation. Without, it takes its place. */
	layOut() {
		const wide = this.element.clientWidth >= WIDE_PX;
		if (!this.element.clientWidth || wide === Boolean(this.wide)) return;
		this.wide = wide;
		this.element.classList.toggle("erp-ai-wide", wide);
		this.showView(wide ? (this.view ?? this.views[0]) : null);
	}

	showView(view) {
		this.view = view;
		this.element.classList.toggle("erp-ai-viewing", Boolean(view));
		this.views.forEach((each, position) => press(this.viewButtons[position], each === view));
		fill(this.aside, view?.element);
		view?.refresh();
	}

	/** With that question open, if one is named. */
	showSaved(id) {
		const view = this.views.find((each) => each.want);
		view.want(id);
		this.showView(view);
	}

	/** What the server offers on this page: starter questions, and whether there is a model. */
	async start({ silent = false } = {}) {
		const page = this.composer.page && { ...this.composer.page, filters: [] }; // starters do not depend on filters
		this.startedFor = identity(page);
		const offer = await this.host.call("start", { page }).catch((error) => void (silent || this.warn(error)));
		if (!offer) return;
		useNumberFormat(offer.number_format);
		if (this.startedFor !== identity(page) || JSON.stringify(offer) === JSON.stringify(this.offer)) return;
		this.offer = offer;
		this.welcome.show(offer);
	}

	/** Asks only while the answer would be seen, since the user moves between pages all day. */
	updateWelcome({ force = false } = {}) {
		const seen = this.element.clientWidth > 0 && !this.conversation.turns.length;
		if (seen && (force || this.startedFor !== identity(this.composer.page))) this.start({ silent: force });
	}

	open(id) {
		if (!this.wide) this.showView(null);
		this.focus();
		return this.attempt(() => this.conversation.open(id));
	}

	/** Ask about `aboutPage` (null for none), or else the composer's page. Resolves to whether it was accepted. */
	async ask(message, aboutPage) {
		this.composer.readPage();
		const { check, background } = this.composer;
		const page = aboutPage === undefined ? this.composer.page : aboutPage;
		// A conversation answers one question at a time.
		if (this.conversation.running?.request.background) await this.open(null);
		return this.send({ message, page, check, background });
	}

	async send(request, replaced) {
		if (this.conversation.running) return false;
		const { length } = [...request.message];
		if (length > MAX_QUESTION_LENGTH) {
			const counts = [formatNumber(length), formatNumber(MAX_QUESTION_LENGTH)];
			this.warn(new Error(__("This question is too long: it has {0} characters, and the limit is {1}.", counts)));
			return false;
		}
		if (!this.wide) this.showView(null);
		// The button that was pressed is about to go. On a phone, focus would raise the keyboard over the answer.
		if (matchMedia("(pointer: fine)").matches) this.focus();
		return this.attempt(() => this.conversation.send(request, replaced));
	}

	/** Do something for the user, and tell them if it fails. Resolves to whether it worked. */
	async attempt(action) {
		fill(this.notice);
		try {
			await action();
			return true;
		} catch (error) {
			this.warn(error);
			return false;
		}
	}

	warn(error) {
		const dismiss = iconButton("close", __("Dismiss"), () => fill(this.notice));
		fill(this.notice, h("div", { class: "erp-ai-notice" }, icon("alert"), h("span", {}, error.message), dismiss));
	}

	/** For screen readers. */
	announce(text) {
		if (text !== this.announcer.textContent) this.announcer.textContent = text;
	}
}
