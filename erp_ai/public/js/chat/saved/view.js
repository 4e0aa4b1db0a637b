import { h } from "../dom.js";
import { __ } from "../locale.js";
import { searchList } from "../search.js";
import { SavedRow } from "./row.js";

/** Saved questions: the user's own, then those that others share. */
export function savedView(chat) {
	if (!chat.host.jobs) return false;
	let wanted;
	const list = searchList(chat, {
		method: "saved",
		label: __("Search saved questions"),
		row: (question) => new SavedRow(chat, question, list.removed),
		heading: ({ mine }) => (mine ? __("Mine") : __("Shared by others")),
		nothing: (searched) =>
			searched
				? __("No saved question matches.")
				: __("Save an answer to run it again, or to have it sent to you on a schedule."),
		shown: (rows) => {
			rows.get(wanted)?.open();
			wanted = null;
		},
	});
	const element = h("nav", { class: "erp-ai-history erp-ai-saved", "aria-label": __("Saved") }, list.elements);
	return { icon: "saved", label: __("Saved"), element, refresh: list.load, want: (id) => (wanted = id) };
}
