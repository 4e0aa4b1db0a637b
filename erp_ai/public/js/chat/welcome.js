import { button, fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { __ } from "./locale.js";
import { setupForm } from "./setup.js";

/** What an empty conversation shows. */
export class Welcome {
	constructor(chat) {
		this.chat = chat;
		this.isFormInUse = false;
		this.model = h("div", { oninput: () => (this.isFormInUse = true) });
		this.starters = h("div", { class: "erp-ai-starters" });
		this.element = h(
			"div",
			{ class: "erp-ai-welcome", hidden: true },
			h("h3", {}, __("What would you like to know?")),
			h("p", { class: "erp-ai-hint" }, __("Answers come from live data, and only from what you may see.")),
			this.model,
			this.starters,
		);
	}

	show({ configured, starters }) {
		const starter = (text) =>
			button([h("span", { dir: "auto" }, text), icon("next")], () => this.chat.ask(text), { class: null });
		fill(this.starters, starters.map(starter));
		if (this.isFormInUse) return;
		if (configured) fill(this.model, this.model.querySelector(".erp-ai-success"));
		else if (!this.chat.host.admin) fill(this.model, h("p", { class: "erp-ai-caution" }, this.chat.host.noModel()));
		else if (!this.model.querySelector("form")) this.showSetupForm();
	}

	/** `question` is the one that failed for want of a model. It is put back, ready to send. */
	setUp(question) {
		if (question) this.chat.composer.giveBack(question);
		this.isFormInUse = true;
		this.showSetupForm();
	}

	showSetupForm() {
		const connected = (message) => {
			this.isFormInUse = false;
			fill(this.model, h("p", { class: "erp-ai-success" }, icon("checked"), message));
			this.chat.announce(message);
			this.chat.focus();
		};
		fill(this.model, setupForm(this.chat.host, connected));
	}
}
