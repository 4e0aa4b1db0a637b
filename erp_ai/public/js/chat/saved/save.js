import { button, fill, h, iconButton } from "../dom.js";
import { __ } from "../locale.js";
import { card, editor, show } from "./parts.js";

/** The Save button under an answer. It shows what would be kept, or why nothing can be. */
export function save(chat, turn, footer) {
	if (!chat.host.jobs || turn.ending.type !== "answer") return false;
	const element = iconButton("saved", __("Save or schedule"), () =>
		open().catch((error) => fill(footer, h("p", { class: "erp-ai-failure", role: "alert" }, error.message))),
	);

	function cancel() {
		fill(footer);
		element.focus();
	}

	async function open() {
		const { elements, values } = editor(await chat.host.call("preview_saved", { turn: turn.id }));
		const submit = async () => saved(await chat.host.call("save", { turn: turn.id, ...values() }));
		const hint = __("Each run shows the tables and charts with that day's data, and none of this answer's text.");
		show(footer, card(__("Save"), { submit, cancel }, elements, h("p", { class: "erp-ai-hint" }, hint)));
	}

	function saved({ id }) {
		const next = button(__("Schedule or share"), () => chat.showSaved(id));
		fill(footer, h("div", { class: "erp-ai-saved-note" }, h("span", { class: "erp-ai-hint" }, __("Saved.")), next));
		next.focus();
		chat.announce(__("Saved."));
		chat.view?.refresh();
	}

	return element;
}
