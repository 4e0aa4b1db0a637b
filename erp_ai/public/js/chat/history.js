import { button, fill, form, h, iconButton, submitButton } from "./dom.js";
import { __ } from "./locale.js";
import { searchList } from "./search.js";

const MAX_TITLE = 140;
const DAY_MS = 86_400_000;

function age(modified) {
	const days = (new Date().setHours(0, 0, 0, 0) - new Date(modified)) / DAY_MS;
	if (days <= 0) return __("Today");
	if (days <= 1) return __("Yesterday");
	return days <= 7 ? __("Last 7 days") : __("Earlier");
}

/** Past conversations: search, open, rename and delete. */
export function history(chat) {
	const list = searchList(chat, {
		method: "conversations",
		label: __("Search conversations"),
		row: (summary) => historyRow(chat, summary, list),
		heading: ({ modified }) => age(modified),
		nothing: (searched) =>
			searched ? __("No conversation matches.") : __("Your conversations will be listed here."),
	});
	const element = h("nav", { class: "erp-ai-history", "aria-label": __("History") }, list.elements);
	return { icon: "history", label: __("History"), element, refresh: list.load };
}

function historyRow(chat, summary, { load: reload, removed }) {
	const element = h("li");
	const title = button("", () => chat.open(summary.id), { class: "erp-ai-title", dir: "auto" });
	const renameButton = iconButton("edit", __("Rename"), rename);
	const deleteButton = iconButton("trash", __("Delete"), confirmDelete);
	const show = () => fill(element, title, renameButton, deleteButton);

	function update(latest) {
		summary = latest;
		if (title.textContent !== summary.title) fill(title, summary.title).title = summary.title;
		title.ariaCurrent = summary.id === chat.conversation.id ? "true" : null;
		renameButton.ariaLabel = __("Rename {0}", [summary.title]);
		deleteButton.ariaLabel = __("Delete {0}", [summary.title]);
	}

	function cancel() {
		show();
		title.focus();
	}

	function ask(content, verb, action) {
		const buttons = h("div", { class: "erp-ai-buttons" }, button(__("Cancel"), cancel), submitButton(verb));
		fill(element, form({ class: "erp-ai-card" }, { submit: () => chat.attempt(action), cancel }, content, buttons));
		element.querySelector("input, button").focus();
	}

	function rename() {
		const input = h("input", {
			value: summary.title,
			required: true,
			maxlength: MAX_TITLE,
			"aria-label": __("Title"),
		});
		ask(input, __("Save"), async () => {
			await chat.host.call("rename", { conversation: summary.id, title: input.value });
			update({ ...summary, title: input.value.trim() });
			cancel();
			reload(); // or a reply that is still on its way would bring the old title back
		});
		input.select();
	}

	function confirmDelete() {
		ask(h("p", {}, __("Delete “{0}” for good?", [summary.title])), __("Delete"), async () => {
			await chat.conversation.delete(summary.id);
			removed(summary.id);
		});
	}

	update(summary);
	show();
	return { element, update };
}
