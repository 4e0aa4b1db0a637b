import { button, fill, h, iconButton, rendered } from "./dom.js";
import { icon } from "./icons.js";
import { __ } from "./locale.js";

const FORMATS = { csv: "CSV", xlsx: "Excel" };
const DOWNLOAD_START_MS = 60_000;

/**
 * Adds sorting, paging and downloads to a table. The server does all three, over the stored result or its first
 * `limit` rows. `original` holds the caption and the limit that the answer gave the table.
 */
export function enhanceTable(chat, turn, figure, original = getOriginalView(figure)) {
	Object.assign(figure.querySelector(".erp-ai-scroll"), { tabIndex: 0, role: "group", ariaLabel: __("Table") });
	for (const cell of figure.querySelectorAll("td:not(.erp-ai-number)")) {
		fill(cell, h("div", { class: "erp-ai-cell" }, [...cell.childNodes]));
	}
	if (!figure.dataset.result) return;

	const { result, sort, descending, columns } = figure.dataset;
	const [start, size, storedRows] = ["start", "size", "rows"].map((name) => Number(figure.dataset[name]));
	const limit = getLimit(figure);
	const rows = limit ?? storedRows;
	const end = start + figure.querySelectorAll("tbody tr").length;
	const stored = { conversation: turn.conversation, result };
	const caption = figure.querySelector("figcaption");

	async function load(changes, control) {
		const current = { start, sort, descending: descending === "true", columns: JSON.parse(columns), limit };
		const view = { ...current, ...changes };
		const { html } = await chat.host.call("result_page", { ...stored, ...view });
		const next = rendered(html).firstElementChild;
		const { scrollLeft } = figure.querySelector(".erp-ai-scroll");
		// A caption such as "The five largest" is not true of all the rows.
		if (original.caption && view.limit === original.limit) next.prepend(original.caption.cloneNode(true));
		enhanceTable(chat, turn, next, original);
		figure.replaceWith(next);
		const scroller = Object.assign(next.querySelector(".erp-ai-scroll"), { scrollLeft });
		const same = [...next.querySelectorAll("button:enabled")].find((each) => each.name === control);
		(same ?? scroller).focus({ preventScroll: true });
		chat.announce(next.querySelector(".erp-ai-note")?.textContent ?? __("Sorted"));
	}
	const go = (changes) => (event) => chat.attempt(() => load(changes, event.currentTarget.name));

	for (const header of rows > 1 ? figure.querySelectorAll("th[data-column]") : []) {
		const { column } = header.dataset;
		// Largest first is what people want of a number, and A to Z of a name.
		const down = column === sort ? descending !== "true" : header.classList.contains("erp-ai-number");
		const onclick = go({ start: 0, sort: column, descending: down });
		fill(
			header,
			button([header.textContent, icon("down")], onclick, { class: "erp-ai-sort", name: `sort:${column}` }),
		);
	}

	const pager = (name, label, to, disabled) => iconButton(name, label, go({ start: to }), { name, disabled });
	const pagers = (start > 0 || end < rows) && [
		pager("previous", __("Previous rows"), Math.max(0, start - size), start === 0),
		pager("next", __("Next rows"), end, end >= rows),
	];
	const downloads = Object.entries(FORMATS).map(([format, label]) => {
		const name = `${caption?.textContent || turn.request.message.slice(0, 60).replace(/[\s?.!]+$/, "")}.${format}`;
		const download = async () => save(await chat.host.file("export", { ...stored, format, limit }), name);
		const attributes = { class: "erp-ai-toggle", "aria-label": __("Download {0}", [label]) };
		return button([icon("download"), label], () => chat.attempt(download), attributes);
	});
	const limitToggle =
		original.limit &&
		button(
			limit ? __("Show all rows") : __("Show fewer rows"),
			go({ start: 0, sort: undefined, limit: limit ? undefined : original.limit }),
			{ class: "erp-ai-toggle", name: "limit" },
		);
	const note = figure.querySelector(".erp-ai-note");
	const actions = h("div", { class: "erp-ai-row" }, limitToggle, downloads);
	const tools = h("div", { class: "erp-ai-table-tools" }, pagers, note, actions);
	figure.querySelector(".erp-ai-scroll").after(tools);
	onFirstVisible(figure, () => disableRefusedDownloads(chat.host, stored, downloads, tools));
}

/** Undefined unless the limit leaves rows out. */
function getLimit({ dataset: { limit, rows } }) {
	return Number(limit) < Number(rows) ? Number(limit) : undefined;
}

function getOriginalView(figure) {
	return { caption: figure.querySelector("figcaption"), limit: getLimit(figure) };
}

/** A long conversation has many tables, and the server loads a result to answer for each. */
function onFirstVisible(element, callback) {
	const observer = new IntersectionObserver((entries) => {
		if (!entries.some((entry) => entry.isIntersecting)) return;
		observer.disconnect();
		callback();
	});
	observer.observe(element);
}

/** Uses the user's permissions now, not those at the time of the answer. The download itself checks them again. */
async function disableRefusedDownloads(host, stored, buttons, tools) {
	const reason = await host.call("export_refusal", stored).catch(() => "");
	if (!reason) return;
	for (const each of buttons) Object.assign(each, { disabled: true, title: reason });
	tools.after(h("p", { class: "erp-ai-hint erp-ai-export-refusal" }, reason));
}

function save(blob, name) {
	const href = URL.createObjectURL(blob);
	h("a", { href, download: name }).click();
	setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_START_MS);
}
