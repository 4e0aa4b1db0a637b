import { button, fill, h } from "./dom.js";
import { __ } from "./locale.js";

const PAGE = 50;
const TYPING_PAUSE_MS = 200;

/**
 * A search box over an RPC method that lists a page at a time. It reloads while the user works in it, so an item keeps
 * its row, with any form that is open there.
 *
 * `row(item)` gives `{ element, update(item) }`, `heading(item)` names its group, and `nothing(searched)` stands for an
 * empty list. `shown` is told of the rows, by id.
 */
export function searchList(chat, { method, label, row, heading, nothing, shown }) {
	let latest, timer, layout;
	let pages = 1;
	let rows = new Map();
	const oninput = () => {
		pages = 1;
		clearTimeout(timer);
		timer = setTimeout(load, TYPING_PAUSE_MS);
	};
	const showMore = () => {
		pages += 1;
		load();
	};
	const search = h("input", { type: "search", placeholder: label, "aria-label": label, oninput });
	const list = h("div", { class: "erp-ai-history-list" });
	const more = button(__("Show more"), showMore, { hidden: true });

	async function load() {
		const page = (_, number) => chat.host.call(method, { search: search.value, start: number * PAGE });
		const request = (latest = Promise.all(Array.from({ length: pages }, page)));
		const found = await request.catch((error) => chat.warn(error));
		if (!found || request !== latest) return;
		more.hidden = found.at(-1).length < PAGE;
		show(found.flat());
	}

	function show(items) {
		for (const item of items) rows.get(item.id)?.update(item);
		rows = new Map(items.map((item) => [item.id, rows.get(item.id) ?? row(item)]));
		arrange(items);
		shown?.(rows);
	}

	/** Only if something has moved: an element that is put back loses a click that is under way. */
	function arrange(items) {
		const empty = !items.length && nothing(Boolean(search.value));
		const wanted = JSON.stringify(empty || items.map((item) => [item.id, heading(item)]));
		if (wanted === layout) return;
		layout = wanted;
		const focused = document.activeElement;
		const groups = [...new Set(items.map(heading))].flatMap((title) => {
			const members = items.filter((item) => heading(item) === title).map(({ id }) => rows.get(id).element);
			return [h("h3", {}, title), h("ul", {}, members)];
		});
		fill(list, empty ? h("p", { class: "erp-ai-hint" }, empty) : groups);
		focused?.focus({ preventScroll: true });
	}

	function removed(id) {
		rows.get(id)?.element.remove();
		layout = null;
		search.focus();
		load();
	}

	return { load, removed, elements: [search, list, more] };
}
