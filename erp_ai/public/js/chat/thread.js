import { button, h, iconButton } from "./dom.js";
import { __ } from "./locale.js";
import { TurnView } from "./turn.js";

const TURNS_AT_ONCE = 25;
const NEAR_END_PX = 120;

/** The scrolling list of turns. */
export class Thread {
	constructor(chat) {
		Object.assign(this, { chat, views: new Map(), limit: TURNS_AT_ONCE, place: 0 });
		this.earlier = button(__("Show earlier questions"), () => this.showEarlier(), { hidden: true });
		this.list = h("div", { class: "erp-ai-turns" });
		const content = h("div", { class: "erp-ai-column" }, this.earlier, this.list, chat.welcome.element);
		const region = { role: "region", "aria-label": __("Conversation"), tabindex: 0 };
		this.scroller = h("div", { class: "erp-ai-scroller", ...region, onscroll: () => this.scrolled() }, content);
		const toEnd = () => this.scroller.scrollTo({ top: this.scroller.scrollHeight, behavior: "smooth" });
		this.jump = iconButton("down", __("Go to the end"), toEnd, {
			class: "erp-ai-icon-button erp-ai-jump",
			hidden: true,
		});
		this.element = h("div", { class: "erp-ai-thread" }, this.scroller, this.jump);

		for (const name of ["wheel", "touchmove", "pointerdown", "keydown"]) {
			this.element.addEventListener(name, () => (this.following = false), { passive: true });
		}
		new ResizeObserver(() => this.follow()).observe(content);
		chat.conversation.on("turns", () => this.show());
		chat.conversation.on("progress", (turn) => this.views.get(turn).progress());
		chat.conversation.on("finished", (turn) => {
			this.views.get(turn).finished();
			this.show();
		});
	}

	show() {
		const { turns, replacedIds, awaitingReply } = this.chat.conversation;
		const last = this.list.lastElementChild;
		if (!turns.some((turn) => this.views.has(turn))) this.limit = TURNS_AT_ONCE;
		// Replaced turns are only hidden, so they come back as they were if their replacement fails.
		const shown = turns.slice(-this.limit - turns.filter((turn) => replacedIds.has(turn.id)).length);
		for (const [turn, view] of this.views) if (!shown.includes(turn)) view.remove();
		this.views = new Map(shown.map((turn) => [turn, this.views.get(turn) ?? new TurnView(this.chat, turn)]));
		[...this.views.values()].forEach(({ element, turn }, position) => {
			element.hidden = replacedIds.has(turn.id);
			element.classList.toggle("erp-ai-awaiting-reply", turn === awaitingReply);
			const there = this.list.children[position] ?? null;
			if (there !== element) this.list.insertBefore(element, there);
		});
		this.earlier.hidden = shown.length === turns.length;
		this.chat.welcome.element.hidden = turns.length > 0;
		if (last !== this.list.lastElementChild) this.following = true;
		this.follow();
	}

	showEarlier() {
		const first = this.list.firstElementChild;
		this.limit += TURNS_AT_ONCE;
		this.show();
		this.scroller.scrollTop = first.offsetTop;
	}

	/** Scrolls as an answer grows, but never past its question: a long answer is read from its start. */
	follow() {
		if (this.following) this.scroller.scrollTop = this.list.lastElementChild?.offsetTop ?? 0;
		this.scrolled();
	}

	scrolled() {
		const { scrollTop, scrollHeight, clientHeight } = this.scroller;
		if (!clientHeight) return;
		this.place = scrollTop;
		this.jump.hidden = !this.views.size || scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
	}

	/** Browsers forget how far an element was scrolled when it moves. */
	restorePlace() {
		this.scroller.scrollTop = this.place;
	}
}
